// One bug of each kind, chosen by the first input. The second is a number that the compiler cannot know.
#include <assert.h>
#include <klee/klee.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

int defined_nowhere(void);

static int *escape(void) {
  int local = 1, *address = &local;
  return address;
}

int main(int argc, char **argv) {
  int kind = klee_range(0, 32, "kind"), zero = klee_int("zero"), unset, *pointer = 0;
  char *block = malloc(8), *constant = "text";
  switch (kind) {
  case 1: assert(zero != 0); break;
  case 2: abort();
  case 3: return block[zero + 8];
  case 4: return *pointer;
  case 5: free(block); return block[0];
  case 6: return *escape();
  case 7: { int inner = 1; pointer = &inner; } return *pointer;
  case 8: free(block); free(block); break;
  case 9: free(block + zero + 1); break;
  case 10: memcpy(block, block + 1, zero + 4); break;
  case 11: *constant = 0; break;
  case 12: ((void (*)(void))block)(); break;
  case 13: return 1 / zero;
  case 14: return INT_MAX + (zero + 1);
  case 15: return 1 << (zero + 32);
  case 16: if (unset) puts("set"); break;
  case 17: __builtin_unreachable();
  case 18: return *(int *)(block + zero + 1);
  case 19: assert(!fopen(getenv("KTEST_FILE"), "a")); break;
  case 20: return defined_nowhere();
  case 21: return (zero - 1) << 1;
  }
  free(block);
  return 0;
}
