// Two variables feed one another, so they are no polynomials in the number of rounds.
#include "../input.h"

int main(int argc, char **argv) {
  uint16_t in;
  READ_INPUT(in);
  uint32_t x = 1, y = 2;
  unsigned rounds = in % 2048;
#pragma nounroll
  for (unsigned round = 0; round < rounds; round++) {
    x = 3 * x + y + 1;
    y = y - 2 * x;
  }
  // As after 1234 rounds.
  if (x + y == 0x4719cb7du) abort();
  return 0;
}
