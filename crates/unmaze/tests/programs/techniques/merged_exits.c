// A number is built from constants that branches choose, and two of the ways through them leave.
#include "../input.h"

volatile uint32_t digit;

int main(int argc, char **argv) {
  uint8_t in[10];
  READ_INPUT(in);
  uint32_t number = 0;
#pragma nounroll
  for (int index = 0; index < 10; index++) {
    uint8_t byte = in[index] * 3 + index;
    if (byte > 190) {
      if (byte > 250) return puts("too high");
      digit = 1;
    } else if (byte > 100) {
      if (byte > 150) digit = 2;
      else if (byte > 103) digit = 3;
      else return puts("reserved");
    } else if (byte > 3) {
      return puts("too low");
    } else {
      digit = 4;
    }
    number = number << 3 | digit;
  }
  if (number == 04231413324) abort();
  return 0;
}
