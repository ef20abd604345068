// Integers of 19, 77 and 200 bits, through memory and through calls.
#include "../input.h"

typedef unsigned _BitInt(200) huge;
volatile unsigned _BitInt(19) small;
volatile unsigned _BitInt(77) middle;

OPAQUE huge spread(huge value) { return (value << 131) + value * 3; }

int main(int argc, char **argv) {
  uint64_t in[2];
  READ_INPUT(in);
  small = in[0] ^ in[0] >> 5;
  middle = (unsigned _BitInt(77))in[1] << 13 | small >> 6;
  if (small * 3uwb != 0x2b6c1uwb) return 0;
  if ((uint64_t)(spread(middle) >> 144) == 0x00a41f6e83b2c95du) abort();
  return 0;
}
