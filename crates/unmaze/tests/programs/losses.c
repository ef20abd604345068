// Loses the input in three known ways, each on a line of its own.
#include "input.h"

unsigned foreign(unsigned value);

int main(int argc, char **argv) {
  uint32_t in[4];
  READ_INPUT(in);
  if (in[0] == 0x11223344) return 1; // branch
  volatile long double extended = (long double)in[1] * 3; // unsupported
  __asm__ volatile("bswap %0" : "+r"(in[2])); // inline-assembly
  return foreign(in[3]) == 7; // foreign-call
}
