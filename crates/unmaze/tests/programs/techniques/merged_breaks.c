// Only the total of a loop is checked, and only where the loop was left by its break.
#include "../input.h"

int main(int argc, char **argv) {
  uint16_t in[2];
  READ_INPUT(in);
  volatile uint32_t total = 5, left = 70000;
  unsigned rounds = in[0] + 20000, limit = in[1];
  unsigned round;
#pragma nounroll
  for (round = 0; round < rounds; round++) {
    total += 7;
    if (round * 3 > limit) break;
    left -= 2;
  }
  if (((uint64_t)total << 32 | left) == ((uint64_t)(5 + 7 * 9872) << 32 | (70000 - 2 * 9871))) abort();
  return 0;
}
