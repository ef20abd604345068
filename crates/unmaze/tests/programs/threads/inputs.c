// Bugs that need an input, an order or both. A macro chooses the case.
#include "together.h"

int __VERIFIER_nondet_int(void);

static atomic_int left, right;

#if BOTH
static void check(void) {
  int first = left, wanted = __VERIFIER_nondet_int();
  assert(first != 0 || left != 1 || wanted != 424242);
}

static void change(void) { left = 1, left = 2; }

int main(void) { TOGETHER(check, change); }
#elif BUFFERED
static int seen_left, seen_right;

static void one(void) { atomic_store_explicit(&left, 1, memory_order_release), seen_right = right; }
static void other(void) { atomic_store_explicit(&right, 1, memory_order_release), seen_left = left; }

int main(void) {
  TOGETHER(one, other);
  assert(seen_left || seen_right);
}
#elif MANY
static void add(void) { left++; }

static void choose(void) {
  if (__VERIFIER_nondet_int() > left++) right = 1;
}

int main(void) {
  TOGETHER(choose, add, add, add, add, add, add);
  assert(left == 7);
}
#endif
