// Each arm loads through a pointer and divides, which may trap. Only as one can they run early.
#include "../input.h"

// Unlike ends keep the optimiser from joining the arms itself.
volatile uint32_t flag;

OPAQUE uint32_t digit(uint8_t byte, const uint32_t *values, uint32_t index, uint32_t divisor) {
  uint32_t value;
  if (byte > 200) {
    value = values[index] / divisor;
    flag = 1;
  } else {
    value = values[index + 1] / divisor;
    (void)flag;
  }
  return value;
}

uint32_t values[] = {7, 3, 7, 3}, divisor = 4;

int main(int argc, char **argv) {
  uint8_t in[32];
  READ_INPUT(in);
  uint32_t number = 0;
#pragma nounroll
  for (int index = 0; index < 32; index++) number = number << 1 | digit(in[index], values, index % 2 * 2, divisor);
  if (number == 0xc6d13248u) abort();
  return 0;
}
