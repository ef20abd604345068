// An interpreter that jumps through a table of labels, with values that live across the jumps.
#include "../input.h"

OPAQUE uint32_t interpret(const uint8_t *code, uint32_t value) {
  static const void *const steps[] = {&&add, &&mix, &&done};
  uint32_t extra = 1;
  goto *steps[*code++];
add:
  value += 77 * extra++;
  goto *steps[*code++];
mix:
  value ^= value >> 9;
  goto *steps[*code++];
done:
  return value + extra;
}

const uint8_t *volatile program = (const uint8_t[]){0, 1, 0, 0, 1, 2};

int main(int argc, char **argv) {
  uint32_t in;
  READ_INPUT(in);
  if (interpret(program, in) == 0x6b1d52e7u) abort();
  return 0;
}
