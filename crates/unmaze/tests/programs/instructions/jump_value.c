// The value that `longjmp` passes to `setjmp` comes from the input.
#include "../input.h"
#include <setjmp.h>

static jmp_buf back;

OPAQUE void leave(uint32_t value) { longjmp(back, (int)(value ^ value >> 10)); }

int main(int argc, char **argv) {
  uint32_t in;
  READ_INPUT(in);
  switch (setjmp(back)) {
  case 0: leave(in); break;
  case 0x4d7a19c3: abort();
  }
  return 0;
}
