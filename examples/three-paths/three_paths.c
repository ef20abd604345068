// Three paths, of which the inputs that the assumptions leave take 15, 1 and 9.
//
//   unmaze explore --count three_paths.c          the paths, and their inputs
//   unmaze explore -DCLAIM three_paths.c          unsafe: r is 1 for x = 1 and y = 2
//   unmaze explore -DCLAIM -DMENDED three_paths.c safe
#include <assert.h>
#include <klee/klee.h>

int main(void) {
  int x, y;
  klee_make_symbolic(&x, sizeof x, "x");
  klee_make_symbolic(&y, sizeof y, "y");
  klee_assume((-2 <= x) & (x <= 2) & (-2 <= y) & (y <= 2));

  int a = x + 1, r = 0;
  if (x > 0) {
    if (y == a)
#ifdef MENDED
      r = a - y;
#else
      r = 1;
#endif
    else
      r = 2;
  }
#ifdef CLAIM
  assert(r != 1);
#endif
  return r;
}
