// Faults that need an order of threads, and correct programs that only come close. CASE chooses one.
#include "../threads/together.h"
#include <semaphore.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

static uint32_t words[2];
static volatile uint32_t total;
static pthread_mutex_t other = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t condition = PTHREAD_COND_INITIALIZER;

static void add_in_two_sections(void) {
  uint32_t seen;
  LOCKED(seen = total);
  LOCKED(total = seen + 1);
}

static void lost_update(void) {
  TOGETHER(add_in_two_sections, add_in_two_sections);
  if (words[0] == 0xfeedface) assert(total == 2);
}

static void forwards(void) { LOCKED(pthread_mutex_lock(&other), pthread_mutex_unlock(&other)); }

static void backwards(void) {
  pthread_mutex_lock(&other);
  LOCKED();
  pthread_mutex_unlock(&other);
}

static void lock_order(void) { TOGETHER(forwards, backwards); }

static void await_total(void) { LOCKED(if (!total) pthread_cond_wait(&condition, &mutex)); }
static void signal_unlocked(void) { total = 1, pthread_cond_signal(&condition); }
static void missed_signal(void) { TOGETHER(await_total, signal_unlocked); }

// Each load comes right after a store, and both must see the other's.
static volatile int flags[2], saw[2];
static void flag_first(void) { flags[0] = 1, saw[0] = flags[1]; }
static void flag_second(void) { flags[1] = 1, saw[1] = flags[0]; }

static void store_then_load(void) {
  TOGETHER(flag_first, flag_second);
  assert(!saw[0] || !saw[1]);
}

// One order in hundreds gives this history, and only with the right input.
static volatile uint64_t history;
#define APPEND(digit) for (int round = 0; round < 6; round++) LOCKED(history = history * 4 + (digit))
static void append_ones(void) { APPEND(1); }
static void append_words(void) { APPEND(words[1] >> 2 * round & 2); }

static void long_history(void) {
  TOGETHER(append_ones, append_words);
  assert(history != 0x185996);
}

static pthread_barrier_t barrier;
static pthread_rwlock_t readers = PTHREAD_RWLOCK_INITIALIZER;
static pthread_once_t once = PTHREAD_ONCE_INIT;
static sem_t semaphore;
static atomic_int arrivals;
static int ends[2];

static void set_up(void) { total++, sem_init(&semaphore, 0, 1); }

static void take_part(void) {
  pthread_once(&once, set_up);
  sem_wait(&semaphore), total++, sem_post(&semaphore);
  pthread_barrier_wait(&barrier);
  pthread_rwlock_wrlock(&readers), total++, pthread_rwlock_unlock(&readers);
  for (arrivals++; arrivals < 2;) continue;
  pthread_rwlock_rdlock(&readers), assert(total == 5), pthread_rwlock_unlock(&readers);
  LOCKED(flags[0]++, pthread_cond_broadcast(&condition); while (flags[0] < 2) pthread_cond_wait(&condition, &mutex));
  usleep(10000000);
  pthread_exit(NULL);
}

static void await_cancelling(void) {
  for (;;) sem_wait(&semaphore);
}

static void every_kind_of_wait(void) {
  pthread_t idler;
  pthread_barrier_init(&barrier, NULL, 2);
  TOGETHER(take_part, take_part);
  pthread_create(&idler, NULL, call, await_cancelling), pthread_cancel(idler), pthread_join(idler, NULL);
}

static void count_up(void) {
  for (int round = 0; round < 300; round++) saw[0] += flags[1];
  sem_post(&semaphore);
}

static void poll_flag(void) {
  while (!flags[0]) continue;
}

static void wait_with_limits(void) {
  struct timespec before, after;
  clock_gettime(CLOCK_REALTIME, &before);
  assert(!sem_timedwait(&semaphore, &(struct timespec){before.tv_sec + 3600}));
  assert(sem_timedwait(&semaphore, &before));
  flags[0] = 1;
  sleep(5), clock_gettime(CLOCK_REALTIME, &after);
  assert(after.tv_sec >= before.tv_sec + 5);
}

static void limits(void) {
  sem_init(&semaphore, 0, 0);
  TOGETHER(wait_with_limits, count_up, poll_flag, poll_flag);
}

static void meet(void) { pthread_barrier_wait(&barrier); }

static void many_threads(void) {
  pthread_barrier_init(&barrier, NULL, 3);
  for (int round = 0; round < 100; round++) TOGETHER(meet, meet, meet);
}

static void read_pipe(void) { assert(read(ends[0], &words[1], 1) == 1), total++; }
static void write_pipe(void) { total++, assert(write(ends[1], "x", 1) == 1); }

static void unknown_wait(void) {
  assert(!pipe(ends));
  TOGETHER(read_pipe, write_pipe);
  assert(total == 2);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  if (size < sizeof words) return 0;
  memcpy(words, data, sizeof words);
  total = history = flags[0] = flags[1] = 0;
#define CHOOSE(name) if (!strcmp(getenv("CASE"), #name)) name()
  CHOOSE(lost_update);
  CHOOSE(lock_order);
  CHOOSE(missed_signal);
  CHOOSE(store_then_load);
  CHOOSE(long_history);
  CHOOSE(every_kind_of_wait);
  CHOOSE(limits);
  CHOOSE(many_threads);
  CHOOSE(unknown_wait);
  return 0;
}

#ifndef HARNESS
int main(void) {
  uint8_t data[sizeof words];
  return LLVMFuzzerTestOneInput(data, fread(data, 1, sizeof data, stdin));
}
#endif
