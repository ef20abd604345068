// In each function a precondition of merging fails. Run early, most of these arms would crash.
#include "../input.h"

volatile uint32_t sink;

OPAQUE void only_one_arm_loads(uint8_t byte, const uint32_t *pointer) {
  if (byte > 200) sink = *pointer;
  else sink = 2;
}

OPAQUE void only_one_arm_divides(uint8_t byte, uint32_t divisor) {
  if (byte > 200) sink = 100 / divisor;
  else sink = 2;
}

OPAQUE void stores_may_alias(uint8_t byte, volatile uint32_t *one, volatile uint32_t *other) {
  *one = *other;
  if (byte > 200) *one = 1, sink = 1;
  else *other = 2;
}

OPAQUE void like_stores_to_two_places(uint8_t byte, uint32_t *one, uint32_t *other) {
  if (byte > 200) *one = 1, (void)sink;
  else (void)sink, *other = 2;
}

OPAQUE void a_call_before_the_arms_meet(uint8_t byte) {
  if (byte > 200) {
    if (byte > 250) exit(3);
    puts("high");
    sink = 1;
  } else {
    sink = 2;
  }
}

OPAQUE void a_break_on_a_square(uint8_t byte, unsigned square) {
#pragma nounroll
  for (unsigned round = 0; round < byte; round++) {
    sink += 7;
    if (round * round == square) exit(3);
    sink += 1;
  }
}

OPAQUE uint32_t variables_that_multiply(uint8_t byte) {
  uint32_t x = 3, y = 5;
#pragma nounroll
  for (unsigned round = 0; round < byte; round++) x *= y, y += x;
  return x;
}

int main(int argc, char **argv) {
  uint8_t in[2];
  READ_INPUT(in);
  uint32_t *volatile none = NULL, zero = in[0] - in[1], cell = 0, *volatile some = &cell;
  only_one_arm_loads(in[0], none);
  only_one_arm_divides(in[0], zero);
  stores_may_alias(in[0], some, some);
  like_stores_to_two_places(in[0], none, some);
  a_call_before_the_arms_meet(in[0]);
  a_break_on_a_square(in[0], in[1]);
  sink = variables_that_multiply(in[0]);
  return 0;
}
