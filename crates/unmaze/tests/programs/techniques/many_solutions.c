// Behind a relation between two fields lies a check that no trace can follow, and that one in eight of its solutions passes.
#include "../input.h"

OPAQUE uint32_t hidden(uint32_t value) {
  __asm__("imull $0x9e3779b1, %0, %0" : "+r"(value));
  return value >> 29;
}

int main(int argc, char **argv) {
  uint32_t in[16];
  READ_INPUT(in);
  if (in[2] * 5 + in[7] != 0x1badcafeu) return 0;
  if (hidden(in[2] ^ in[7] << 3) == 5) abort();
  return 0;
}
