// One path for each subset of COUNT bytes. Each leaves its own marks in much memory.
#include <assert.h>
#include <klee/klee.h>

static int marks[COUNT][SPREAD][64];

int main(void) {
  unsigned char bytes[COUNT];
  klee_make_symbolic(bytes, sizeof bytes, "bytes");
  int chosen = 0, marked = 0;
  for (int at = 0; at < COUNT; at++)
    if (bytes[at] > 'a') {
      chosen++;
      for (int page = 0; page < SPREAD; page++) marks[at][page][0] = 1;
    }
  for (int at = 0; at < COUNT; at++) marked += marks[at][SPREAD - 1][0];
  assert(marked == chosen && chosen != FORBIDDEN);
}
