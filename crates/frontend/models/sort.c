// Sorts and searches arrays, with the comparisons that glibc makes and in its order.
#include "model.h"

struct order {
  size_t size;
  int (*compare)(const void *, const void *);
  int (*compare_with)(const void *, const void *, void *context);
  void *context;
};

/// A merge sort, which is stable.
static void sort(const struct order *order, char *items, size_t count, char *spare) {
  if (count < 2) return;
  size_t size = order->size;
  char *left = items, *middle = items + count / 2 * size, *right = middle, *end = items + count * size, *to = spare;
  sort(order, left, count / 2, spare);
  sort(order, right, count - count / 2, spare);
  for (; left < middle && right < end; to += size) {
    int sign = order->compare ? order->compare(left, right) : order->compare_with(left, right, order->context);
    if (decide(sign <= 0)) __builtin_memcpy(to, left, size), left += size;
    else __builtin_memcpy(to, right, size), right += size;
  }
  __builtin_memcpy(to, left, middle - left);
  __builtin_memcpy(items, spare, right - items);
}

static void sort_all(struct order order, void *items, size_t count) {
  check_range(items, count * order.size);
  if (count < 2) return;
  count = __unmaze_each(count), order.size = __unmaze_each(order.size);
  char *spare = malloc(count * order.size);
  sort(&order, items, count, spare);
  free(spare);
}

void qsort(void *items, size_t count, size_t size, int (*compare)(const void *, const void *)) {
  sort_all((struct order){size, .compare = compare}, items, count);
}

void qsort_r(void *items, size_t count, size_t size, int (*compare)(const void *, const void *, void *),
             void *context) {
  sort_all((struct order){size, .compare_with = compare, context}, items, count);
}

void *bsearch(const void *key, const void *items, size_t count, size_t size,
              int (*compare)(const void *, const void *)) {
  for (size_t low = 0, high = count; low < high;) {
    size_t middle = (low + high) / 2;
    char *item = (char *)items + middle * size;
    int sign = compare(key, item);
    if (!sign) return item;
    if (decide(sign < 0)) high = middle;
    else low = middle + 1;
  }
  return NULL;
}
