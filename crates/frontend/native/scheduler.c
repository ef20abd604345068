// Makes a program's threads run one at a time, in the turns that PROGRAM.turns lists as pairs of `int`s.
//
// The linker sends the calls of each function that has a `__wrap_` form here, and ThreadSanitizer's pass makes calls of
// the atomic operations. Each takes one turn, as each is one move of the executor's models. Its thread then runs on to
// its next call. None blocks for real. When the list ends or does not fit, the threads take turns in a circle.
//
// This file is built with no sanitizer, so none takes the passing of turns for synchronisation.
#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/futex.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#define WRAP(type, name, ...)                                                                                          \
  type __real_##name(__VA_ARGS__);                                                                                     \
  type __wrap_##name(__VA_ARGS__)

enum { MAX_THREADS = 2048, UNLISTED = -1 };
/// After so many turns past the list in which no thread has ended, none is taken to.
enum { PATIENCE = 1000 };
/// In the CPU time of the process.
enum { MAX_TURN = CLOCKS_PER_SEC / 2 };

struct thread {
  enum { ABSENT, LIVE, ENDED } state;
  pthread_t handle;
  void *(*start)(void *);
  void *argument;
};

static struct thread threads[MAX_THREADS];
static _Thread_local int self;
/// The thread that runs.
static int holder;
/// The next turn, and the end of the list.
static const struct turn {
  int thread, outcome;
} *listed, *end;
static struct turn next = {UNLISTED, UNLISTED};
static bool has_begun;
static clock_t turn_start;
static unsigned idle_turns, signals;
static pthread_key_t end_key;

long __real_syscall(long, ...);

static void read_turn(void) {
  next = listed < end && (unsigned)listed->thread < MAX_THREADS ? *listed++ : (struct turn){UNLISTED, UNLISTED};
}

static void drop_list(void) { listed = end, read_turn(); }

static void hand_over(void) {
  if (next.thread != UNLISTED && threads[next.thread].state != LIVE) drop_list();
  int heir = next.thread;
  for (int step = 1; heir == UNLISTED && step <= MAX_THREADS; step++)
    if (threads[(self + step) % MAX_THREADS].state == LIVE) heir = (self + step) % MAX_THREADS;
  __atomic_store_n(&holder, heir, __ATOMIC_SEQ_CST);
  if (heir != self) __real_syscall(SYS_futex, &holder, FUTEX_WAKE_PRIVATE, INT_MAX);
}

static void await_turn(void) {
  int error = errno;
  for (int seen; (seen = __atomic_load_n(&holder, __ATOMIC_SEQ_CST)) != self;) {
    __real_syscall(SYS_futex, &holder, FUTEX_WAIT_PRIVATE, seen, &(struct timespec){0, 50000000});
    // A thread that spins on a plain variable never comes to its next call, so it is left to run beside the others.
    if (next.thread == self && clock() - turn_start > MAX_TURN) __atomic_store_n(&holder, self, __ATOMIC_SEQ_CST);
  }
  errno = error;
}

static int use_turn(void) {
  int outcome = next.outcome;
  turn_start = clock();
  if (outcome == UNLISTED && ++idle_turns > PATIENCE) {
    fputs("unmaze: no thread goes on\n", stderr);
    abort();
  }
  read_turn();
  return outcome;
}

/// Gives the move's outcome.
static int take_turn(void) {
  if (!has_begun || threads[self].state != LIVE) return UNLISTED;
  hand_over();
  await_turn();
  return use_turn();
}

/// Takes turns until `condition` holds, which by the list it does at once.
#define AWAIT(condition)                                                                                               \
  for (take_turn(); !(condition); take_turn()) drop_list()

/// It puts itself off, so as to come after the destructors of the program's own keys.
static void end_thread(void *rounds) {
  if ((uintptr_t)rounds < PTHREAD_DESTRUCTOR_ITERATIONS - 1) return (void)pthread_setspecific(end_key, rounds + 1);
  threads[self].state = ENDED;
  idle_turns = 0;
  hand_over();
}

static void begin(void) {
  char path[PATH_MAX + sizeof ".turns"] = "";
  int file = readlink("/proc/self/exe", path, PATH_MAX) > 0 ? open(strcat(path, ".turns"), O_RDONLY | O_CLOEXEC) : -1;
  off_t size = file < 0 ? 0 : lseek(file, 0, SEEK_END);
  void *bytes = size > 0 ? mmap(NULL, size, PROT_READ, MAP_PRIVATE, file, 0) : MAP_FAILED;
  if (bytes != MAP_FAILED) listed = bytes, end = listed + size / sizeof *listed;
  if (file >= 0) close(file);
  read_turn();
  threads[0] = (struct thread){LIVE, pthread_self()};
  pthread_key_create(&end_key, end_thread);
  pthread_setspecific(end_key, (void *)1);
  has_begun = true;
}

/// The other threads have their turns before the process ends.
__attribute__((destructor)) static void finish_list(void) {
  while (next.thread != UNLISTED && next.thread != self && threads[self].state == LIVE) hand_over(), await_turn();
}

static void *run_thread(void *number) {
  self = (intptr_t)number;
  await_turn();
  use_turn();
  pthread_setspecific(end_key, (void *)1);
  return threads[self].start(threads[self].argument);
}

WRAP(int, pthread_create, pthread_t *handle, const pthread_attr_t *attributes, void *(*start)(void *), void *argument) {
  if (!has_begun) begin();
  intptr_t number = take_turn();
  if (number <= 0 || number >= MAX_THREADS || threads[number].state != ABSENT)
    for (number = MAX_THREADS - 1; threads[number].state != ABSENT;)
      if (--number == 0) return EAGAIN;
  threads[number] = (struct thread){LIVE, 0, start, argument};
  int error = __real_pthread_create(handle, attributes, run_thread, (void *)number);
  if (error)
    threads[number].state = ABSENT;
  else
    threads[number].handle = *handle;
  return error;
}

static bool is_live(pthread_t handle) {
  for (int number = 0; number < MAX_THREADS; number++)
    if (threads[number].state == LIVE && threads[number].handle == handle) return true;
  return false;
}

WRAP(int, pthread_join, pthread_t handle, void **result) {
  if (handle == pthread_self()) return EDEADLK;
  AWAIT(!is_live(handle));
  return __real_pthread_join(handle, result);
}

#define IN_TURN(name, type)                                                                                            \
  WRAP(int, name, type *object) { return take_turn(), __real_##name(object); }

static const struct timespec LONG_AGO;

/// `timed` with a limit that has passed is a try that still checks for errors.
#define LOCK(name, timed, clocked, type)                                                                               \
  WRAP(int, timed, type *lock, const struct timespec *limit) { return take_turn(), __real_##timed(lock, &LONG_AGO); }  \
  WRAP(int, clocked, type *lock, clockid_t clock, const struct timespec *limit) { return __wrap_##timed(lock, limit); } \
  WRAP(int, name, type *lock) {                                                                                        \
    int error;                                                                                                         \
    AWAIT((error = __real_##timed(lock, &LONG_AGO)) != ETIMEDOUT);                                                     \
    return error;                                                                                                      \
  }

LOCK(pthread_mutex_lock, pthread_mutex_timedlock, pthread_mutex_clocklock, pthread_mutex_t)
LOCK(pthread_rwlock_rdlock, pthread_rwlock_timedrdlock, pthread_rwlock_clockrdlock, pthread_rwlock_t)
LOCK(pthread_rwlock_wrlock, pthread_rwlock_timedwrlock, pthread_rwlock_clockwrlock, pthread_rwlock_t)
IN_TURN(pthread_mutex_trylock, pthread_mutex_t)
IN_TURN(pthread_mutex_unlock, pthread_mutex_t)
IN_TURN(pthread_rwlock_tryrdlock, pthread_rwlock_t)
IN_TURN(pthread_rwlock_trywrlock, pthread_rwlock_t)
IN_TURN(pthread_rwlock_unlock, pthread_rwlock_t)
IN_TURN(pthread_spin_trylock, pthread_spinlock_t)
IN_TURN(pthread_spin_unlock, pthread_spinlock_t)
IN_TURN(sem_post, sem_t)
IN_TURN(sem_trywait, sem_t)

WRAP(int, pthread_spin_lock, pthread_spinlock_t *lock) {
  AWAIT(!__real_pthread_spin_trylock(lock));
  return 0;
}

WRAP(int, sem_wait, sem_t *semaphore) {
  AWAIT(!__real_sem_trywait(semaphore));
  return 0;
}

WRAP(int, sem_timedwait, sem_t *semaphore, const struct timespec *limit) {
  return __wrap_sem_trywait(semaphore) ? (errno = ETIMEDOUT, -1) : 0;
}

WRAP(int, sem_getvalue, sem_t *semaphore, int *value) { return take_turn(), __real_sem_getvalue(semaphore, value); }

/// The list says when it wakes, and whether its time has run out.
static int wait_on(pthread_mutex_t *mutex, bool is_timed) {
  int outcome, error = __wrap_pthread_mutex_unlock(mutex);
  if (error) return error;
  for (unsigned seen = signals; (outcome = take_turn()) == UNLISTED && !is_timed && signals == seen;) continue;
  while (__real_pthread_mutex_trylock(mutex)) drop_list(), take_turn();
  return is_timed && outcome ? ETIMEDOUT : 0;
}

WRAP(int, pthread_cond_wait, pthread_cond_t *condition, pthread_mutex_t *mutex) { return wait_on(mutex, false); }

WRAP(int, pthread_cond_timedwait, pthread_cond_t *condition, pthread_mutex_t *mutex, const struct timespec *limit) {
  return wait_on(mutex, true);
}

WRAP(int, pthread_cond_clockwait, pthread_cond_t *condition, pthread_mutex_t *mutex, clockid_t clock, const void *limit) {
  return wait_on(mutex, true);
}

WRAP(int, pthread_cond_signal, pthread_cond_t *condition) { return signals += take_turn() == UNLISTED, 0; }
WRAP(int, pthread_cond_broadcast, pthread_cond_t *condition) { return __wrap_pthread_cond_signal(condition); }

// The library's own barrier would block.
struct barrier {
  unsigned count, arrived;
};

__attribute__((weak)) void __tsan_acquire(void *), __tsan_release(void *) __attribute__((weak));

WRAP(int, pthread_barrier_init, struct barrier *barrier, const pthread_barrierattr_t *attributes, unsigned count) {
  return count ? (*barrier = (struct barrier){count}, 0) : EINVAL;
}

WRAP(int, pthread_barrier_destroy, struct barrier *barrier) { return 0; }

WRAP(int, pthread_barrier_wait, struct barrier *barrier) {
  take_turn();
  unsigned place = barrier->arrived++, full = (place / barrier->count + 1) * barrier->count;
  if (__tsan_release) __tsan_release(barrier);
  int outcome;
  while (outcome = take_turn(), barrier->arrived < full) drop_list();
  if (__tsan_acquire) __tsan_acquire(barrier);
  return (outcome == UNLISTED ? place + 1 == full : outcome) ? PTHREAD_BARRIER_SERIAL_THREAD : 0;
}

WRAP(int, pthread_once, pthread_once_t *once, void (*run)(void)) { return take_turn(), __real_pthread_once(once, run); }
IN_TURN(__cxa_guard_acquire, void)
IN_TURN(__cxa_guard_release, void)

WRAP(unsigned, sleep, unsigned seconds) { return 0; }
WRAP(int, usleep, useconds_t microseconds) { return 0; }
WRAP(int, nanosleep, const struct timespec *duration, struct timespec *left) { return 0; }

/// A wait on a futex may return for no reason.
long __wrap_syscall(long number, long a, long b, long c, long d, long e, long f) {
  return number == SYS_futex && has_begun ? 0 : __real_syscall(number, a, b, c, d, e, f);
}

#ifdef SEES_RACES
#define PERFORM(real, plainly) real

const char *__tsan_default_options(void) { return "halt_on_error=1:abort_on_error=1:detect_deadlocks=0"; }
#else
#define PERFORM(real, plainly) plainly

void __tsan_init(void) {}
void __tsan_atomic_signal_fence(int order) {}
#endif

#define UPDATE(bits, name, builtin)                                                                                    \
  WRAP(uint##bits##_t, __tsan_atomic##bits##_##name, uint##bits##_t *word, uint##bits##_t value, int order) {          \
    take_turn();                                                                                                       \
    return PERFORM(__real___tsan_atomic##bits##_##name(word, value, order), builtin(word, value, __ATOMIC_SEQ_CST));   \
  }

#define ATOMICS(bits)                                                                                                  \
  WRAP(uint##bits##_t, __tsan_atomic##bits##_load, uint##bits##_t *word, int order) {                                  \
    return take_turn(), PERFORM(__real___tsan_atomic##bits##_load(word, order), *word);                                \
  }                                                                                                                    \
  WRAP(void, __tsan_atomic##bits##_store, uint##bits##_t *word, uint##bits##_t value, int order) {                     \
    take_turn(), PERFORM(__real___tsan_atomic##bits##_store(word, value, order), *word = value);                       \
  }                                                                                                                    \
  WRAP(uint##bits##_t, __tsan_atomic##bits##_compare_exchange_val, uint##bits##_t *word, uint##bits##_t expected,      \
       uint##bits##_t value, int order, int on_failure) {                                                              \
    take_turn();                                                                                                       \
    return PERFORM(__real___tsan_atomic##bits##_compare_exchange_val(word, expected, value, order, on_failure),        \
                   __sync_val_compare_and_swap(word, expected, value));                                                \
  }                                                                                                                    \
  UPDATE(bits, exchange, __atomic_exchange_n)                                                                          \
  UPDATE(bits, fetch_add, __atomic_fetch_add)                                                                          \
  UPDATE(bits, fetch_sub, __atomic_fetch_sub)                                                                          \
  UPDATE(bits, fetch_and, __atomic_fetch_and)                                                                          \
  UPDATE(bits, fetch_or, __atomic_fetch_or)                                                                            \
  UPDATE(bits, fetch_xor, __atomic_fetch_xor)                                                                          \
  UPDATE(bits, fetch_nand, __atomic_fetch_nand)

ATOMICS(8)
ATOMICS(16)
ATOMICS(32)
ATOMICS(64)

WRAP(void, __tsan_atomic_thread_fence, int order) {
  take_turn(), PERFORM(__real___tsan_atomic_thread_fence(order), (void)0);
}
