// Required tail calls, a million deep, must stay tail calls in every body.
#include "../input.h"

static uint32_t key;
uint32_t odd(uint32_t left, uint32_t value);

OPAQUE uint32_t even(uint32_t left, uint32_t value) {
  if (!left) return key = value ^ value >> 13, 0;
  __attribute__((musttail)) return odd(left - 1, value);
}

uint32_t (*volatile next)(uint32_t, uint32_t) = even;
OPAQUE uint32_t odd(uint32_t left, uint32_t value) { __attribute__((musttail)) return next(left - 1, value); }

int main(int argc, char **argv) {
  uint32_t in;
  READ_INPUT(in);
  even(1000000, in);
  if (key == 0x29f4c6d1u) abort();
  return 0;
}
