// One path for each order of COUNT bytes.
#include <assert.h>
#include <klee/klee.h>

int main(void) {
  unsigned char items[COUNT];
  klee_make_symbolic(items, sizeof items, "items");
  for (int next = 1; next < COUNT; next++)
    for (int at = next; at > 0 && items[at - 1] > items[at]; at--) {
      unsigned char held = items[at];
      items[at] = items[at - 1];
      items[at - 1] = held;
    }
  for (int at = 1; at < COUNT; at++) assert(items[at - 1] <= items[at]);
}
