// Spin loops and condition variables. A macro chooses the case.
#include "together.h"
#include <sched.h>

static pthread_cond_t changed = PTHREAD_COND_INITIALIZER;
static atomic_int flag;
static int data, waiters;

static void announce(void) { LOCKED(data = 1; pthread_cond_signal(&changed)); }

#if FLAG || NEVER_SET
static void receive(void) {
  while (atomic_load(&flag) != 1) sched_yield();
  assert(data == 7);
}

#if FLAG
static void send(void) { flag = 2, data = 7, flag = 1; }
#else
static void send(void) { data = 7, flag = 1, flag = 2; }
#endif

int main(void) { TOGETHER(receive, send); }
#elif TEST_AND_SET
static void add(void) {
  while (atomic_exchange(&flag, 1)) continue;
  data++;
  flag = 0;
}

int main(void) {
  TOGETHER(add, add, add);
  assert(data == 3);
}
#elif POLLING
static void receive(void) {
  for (;;) {
    int seen;
    LOCKED(seen = data);
    if (seen) return;
  }
}

int main(void) { TOGETHER(receive, announce); }
#elif QUEUE
static int taken;

static void produce(void) {
  for (int item = 1; item <= 2; item++)
    LOCKED(while (data) pthread_cond_wait(&changed, &mutex); data = item; pthread_cond_broadcast(&changed));
}

static void consume(void) {
  LOCKED(while (!data) pthread_cond_wait(&changed, &mutex); taken += data; data = 0; pthread_cond_broadcast(&changed));
}

int main(void) {
  TOGETHER(consume, produce, consume);
  assert(taken == 3);
}
#elif COUNTED
static void receive(void) { LOCKED(while (!data) waiters++, pthread_cond_wait(&changed, &mutex), waiters--); }
static void send(void) { LOCKED(data = 1; if (waiters) pthread_cond_broadcast(&changed)); }

int main(void) { TOGETHER(receive, receive, send); }
#elif TIMED
static void receive(void) {
  struct timespec limit = {1};
  int error = 0;
  LOCKED(while (!data && !error) error = pthread_cond_timedwait(&changed, &mutex, &limit); assert(data || error));
}

int main(void) { TOGETHER(receive, announce); }
#elif WATCHED
static void poll_data(void) {
  for (int seen = 0; !seen;) LOCKED(seen = data);
}

static int is_busy(void) { return pthread_mutex_trylock(&mutex) || pthread_mutex_unlock(&mutex); }

// It takes two rounds of polling to fail this.
static void watch(void) {
  assert(!(is_busy() && !is_busy() && is_busy()));
  announce();
}

int main(void) { TOGETHER(poll_data, watch); }
#elif ONE_SIGNAL
static void receive(void) { LOCKED(while (!data) pthread_cond_wait(&changed, &mutex)); }

int main(void) { TOGETHER(receive, receive, announce); }
#elif NO_LOOP
static void receive(void) { LOCKED(if (!data) pthread_cond_wait(&changed, &mutex); assert(data)); }

int main(void) { TOGETHER(receive, announce); }
#endif
