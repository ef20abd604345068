// Input is moved within one buffer, down and then up, by lengths that the compiler cannot see.
#include "../input.h"
#include <string.h>

volatile size_t length = 24;

int main(int argc, char **argv) {
  uint32_t in[10];
  READ_INPUT(in);
  memmove(in, in + 1, length);
  memmove(in + 3, in + 1, length);
  if ((in[4] ^ in[4] >> 7) == 0x5e3a91c7u && in[7] * 3 + in[0] == 0x1b8d40f6u) abort();
  return 0;
}
