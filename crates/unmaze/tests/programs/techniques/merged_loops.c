// Only the totals of two loops are checked. In the second, one variable feeds another.
#include "../input.h"

int main(int argc, char **argv) {
  uint16_t in[2];
  READ_INPUT(in);
  volatile uint32_t total = 5, speed = 2, distance = 0;
  unsigned first = in[0], second = in[1];
#pragma nounroll
  for (unsigned round = 0; round < first; round += 3) total += 7;
#pragma nounroll
  for (unsigned round = second; round != 0; round--) {
    speed += 3;
    distance += speed;
  }
  if (((uint64_t)total << 32 | distance) == ((uint64_t)(5 + 7 * 9871) << 32 | (2 * 4321 + 3 * 4321 * 4322 / 2))) abort();
  return 0;
}
