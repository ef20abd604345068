// Assembly that jumps, and a function whose assembly defines a name and so cannot be copied.
#include "../input.h"

OPAQUE static int named(void) {
  int one;
  __asm__ volatile("only_once: movl $1, %0" : "=r"(one));
  return one;
}

int main(int argc, char **argv) {
  uint32_t in;
  READ_INPUT(in);
  uint32_t mixed = in ^ in >> 7;
  __asm__ goto("testl %0, %0; jnz %l[onward]" : : "r"(named()) : "cc" : onward);
  return 0;
onward:
  if (mixed * 3 == 0x5d0c41b7u) abort();
  return 0;
}
