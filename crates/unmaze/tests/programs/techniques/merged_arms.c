// A number is built from constants alone, each chosen by a switch or by nested branches.
#include "../input.h"

volatile uint32_t digit;

int main(int argc, char **argv) {
  uint8_t in[10];
  READ_INPUT(in);
  uint32_t number = 0;
  for (int index = 0; index < 10; index++) {
    uint8_t byte = in[index] * 3 + index;
    switch (byte) {
    case 17: digit = 1; break;
    case 90: digit = 2; break;
    case 201: digit = 3; break;
    default:
      if (byte > 240) digit = 4;
      else if (byte < 5) digit = 5;
      else digit = 0;
    }
    number = number << 3 | digit;
  }
  if (number == 05231415324) abort();
  return 0;
}
