// Plain accesses that race, and some that only come close. A macro chooses the case.
#include "together.h"
#include <string.h>

unsigned __VERIFIER_nondet_uint(void);

static char bytes[1000];
static atomic_int flag;

#if NEIGHBOURS || COPY
static void clear(void) { memset(bytes, 0, 501); }

#if COPY
static void copy(void) { memcpy(bytes + 800, bytes + 500, 100); }
#else
static void copy(void) { memcpy(bytes + 800, bytes + 501, 100); }
#endif

int main(void) { TOGETHER(clear, copy); }
#elif SAME_INDEX || OTHER_INDEX
static unsigned chosen;

static void first(void) { bytes[chosen % 100 * 2] = 1; }

#if SAME_INDEX
static void second(void) { bytes[142] = 2; }
#else
static void second(void) { bytes[143] = 2; }
#endif

int main(void) {
  chosen = __VERIFIER_nondet_uint();
  TOGETHER(first, second);
}
#elif REUSE
static void add(void) { flag++; }

int main(void) {
  for (int start = 10; start <= 20; start += 10) {
    *(int *)&flag = start;
    TOGETHER(add, add);
    assert(*(int *)&flag == start + 2);
  }
}
#elif BUSY_FLAG
static volatile int stops;

static void work(void) {
  for (unsigned rounds = 0; !stops; rounds++) bytes[0] = rounds;
}

static void stop(void) { stops = 1; }

int main(void) { TOGETHER(work, stop); }
#elif RELAXED
static void send(void) { bytes[0] = 1, atomic_store_explicit(&flag, 1, memory_order_relaxed); }

static void receive(void) {
  if (atomic_load_explicit(&flag, memory_order_acquire)) assert(bytes[0]);
}

int main(void) { TOGETHER(receive, send); }
#endif
