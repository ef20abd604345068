// Two stretches of work on input bytes, each too long for any trace, come before a check on other bytes.
#include "../input.h"

volatile uint32_t sink;

OPAQUE void stir(const uint32_t *words) {
  uint32_t noise = 1;
  for (uint32_t i = 0; i < 1500000; i++) noise = (noise ^ noise >> 3) + words[i & 3];
  sink = noise;
}

int main(int argc, char **argv) {
  uint32_t in[16];
  READ_INPUT(in);
  stir(in + 1);
  stir(in + 8);
  if ((in[0] ^ in[0] >> 10) + in[14] == 0x360b3cc4u) abort();
  return 0;
}
