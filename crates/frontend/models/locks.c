// Mutexes, condition variables, read-write locks, semaphores, barriers, and what runs once.
//
// A wait with a time limit may run out whenever it would block.
#include "threading.h"
#include <limits.h>
#include <pthread.h>
#include <semaphore.h>

enum { MAX_HELD = 1024, MAX_WAITERS = 64, MAX_LONE_WAKE_UPS = 2, KIND_MASK = 3 };
enum patience { WAITS, TRIES, TIMES_OUT };

/// Each thread knows the locks that it holds, so that asking is no access of anything shared.
struct hold {
  const void *lock;
  unsigned depth;
  bool is_shared;
};

static _Thread_local struct hold holds[MAX_HELD];
static _Thread_local unsigned hold_count;

static struct hold *find_hold(const void *lock) {
  for (unsigned index = hold_count; index-- > 0;)
    if (holds[index].lock == lock) return &holds[index];
  return NULL;
}

static void add_hold(const void *lock, bool is_shared) {
  if (hold_count == MAX_HELD) __unmaze_unsupported("a thread holds over 1024 locks");
  holds[hold_count++] = (struct hold){lock, 1, is_shared};
}

static void drop_hold(struct hold *hold) { *hold = holds[--hold_count]; }

/// A pointer that the input chooses is settled first, so that locks can be told apart.
#define SETTLE(pointer) (pointer = (void *)__unmaze_each((uintptr_t)pointer))
#define TIMED(name, type, function)                                                                                    \
  int name(type *lock, const struct timespec *limit) { return function(lock, TIMES_OUT); }
#define CLOCKED(name, type, function)                                                                                  \
  int name(type *lock, clockid_t clock, const struct timespec *limit) { return function(lock, TIMES_OUT); }

static int refuse(const void *lock, enum patience patience) {
  note("fails to lock %", lock);
  return patience == TRIES ? EBUSY : ETIMEDOUT;
}

/// Moves a word from zero to `value`, and says whether it could.
static bool seize(void *word, uint64_t value, enum patience patience) {
  if (patience == WAITS ? __unmaze_thread_take_if(word, 0) : __unmaze_thread_take(word)) return false;
  __unmaze_thread_put(word, value);
  return true;
}

static int lock_word(void *lock, enum patience patience) {
  if (!seize(lock, 1, patience)) return refuse(lock, patience);
  note("locks %", lock);
  add_hold(lock, false);
  return 0;
}

static int unlock_word(void *lock) {
  struct hold *hold = find_hold(lock);
  if (!hold) MISUSE("a lock is released by a thread that does not hold it");
  if (--hold->depth) return __unmaze_thread_progress(), note("unlocks % once", lock), 0;
  drop_hold(hold);
  __unmaze_thread_set(lock, 0);
  note("unlocks %", lock);
  __unmaze_thread_at_rest();
  return 0;
}

/// As a plain write, it races with any use that does not come before it.
static int destroy(void *word) { return *(volatile int *)word = 0; }

int pthread_mutexattr_init(pthread_mutexattr_t *attributes) { return attributes->__align = PTHREAD_MUTEX_DEFAULT, 0; }
int pthread_mutexattr_destroy(pthread_mutexattr_t *attributes) { return 0; }
int pthread_mutexattr_gettype(const pthread_mutexattr_t *attributes, int *kind) { return *kind = attributes->__align, 0; }
int pthread_mutexattr_setpshared(pthread_mutexattr_t *attributes, int is_shared) { return 0; }
int pthread_mutexattr_setprotocol(pthread_mutexattr_t *attributes, int protocol) { return 0; }

int pthread_mutexattr_settype(pthread_mutexattr_t *attributes, int kind) {
  return kind & ~KIND_MASK ? EINVAL : (attributes->__align = kind, 0);
}

int pthread_mutex_init(pthread_mutex_t *mutex, const pthread_mutexattr_t *attributes) {
  *mutex = (pthread_mutex_t){.__data.__kind = attributes ? attributes->__align : PTHREAD_MUTEX_DEFAULT};
  return 0;
}

int pthread_mutex_destroy(pthread_mutex_t *mutex) { return mutex->__data.__lock ? EBUSY : destroy(mutex); }

static int kind_of(const pthread_mutex_t *mutex) { return mutex->__data.__kind & KIND_MASK; }

static int lock_mutex(pthread_mutex_t *mutex, enum patience patience) {
  struct hold *hold = find_hold(SETTLE(mutex));
  if (hold && kind_of(mutex) == PTHREAD_MUTEX_RECURSIVE) {
    hold->depth++;
    __unmaze_thread_progress();
    return note("locks % again", mutex), 0;
  }
  if (hold && kind_of(mutex) == PTHREAD_MUTEX_ERRORCHECK && patience != TRIES) return refuse(mutex, patience), EDEADLK;
  return lock_word(mutex, patience);
}

/// The kinds that check who unlocks them give an error. For the others it is undefined.
static bool is_refused(const pthread_mutex_t *mutex) {
  if (find_hold(mutex) || (kind_of(mutex) != PTHREAD_MUTEX_RECURSIVE && kind_of(mutex) != PTHREAD_MUTEX_ERRORCHECK))
    return false;
  return note("fails to unlock %", mutex), true;
}

int pthread_mutex_lock(pthread_mutex_t *mutex) { return lock_mutex(mutex, WAITS); }
int pthread_mutex_trylock(pthread_mutex_t *mutex) { return lock_mutex(mutex, TRIES); }
int pthread_mutex_unlock(pthread_mutex_t *mutex) { return is_refused(SETTLE(mutex)) ? EPERM : unlock_word(mutex); }
TIMED(pthread_mutex_timedlock, pthread_mutex_t, lock_mutex)
CLOCKED(pthread_mutex_clocklock, pthread_mutex_t, lock_mutex)

int pthread_spin_init(pthread_spinlock_t *lock, int is_shared) { return *lock = 0; }
int pthread_spin_destroy(pthread_spinlock_t *lock) { return destroy((void *)lock); }
int pthread_spin_lock(pthread_spinlock_t *lock) { return lock_word((void *)SETTLE(lock), WAITS); }
int pthread_spin_trylock(pthread_spinlock_t *lock) { return lock_word((void *)SETTLE(lock), TRIES); }
int pthread_spin_unlock(pthread_spinlock_t *lock) { return unlock_word((void *)SETTLE(lock)); }

// The ghost of a condition has a bit for each waiter. A wake-up needs no signal, so a waiter either takes its mutex
// again at any time, or never does. The latter is a deadlock only if no signal has cleared its bit by the end.

int pthread_condattr_init(pthread_condattr_t *attributes) { return attributes->__align = 0; }
int pthread_condattr_destroy(pthread_condattr_t *attributes) { return 0; }
int pthread_condattr_setclock(pthread_condattr_t *attributes, clockid_t clock) { return 0; }
int pthread_condattr_setpshared(pthread_condattr_t *attributes, int is_shared) { return 0; }
int pthread_cond_init(pthread_cond_t *condition, const pthread_condattr_t *attributes) { return destroy(condition); }
int pthread_cond_destroy(pthread_cond_t *condition) { return destroy(condition); }

/// Reading the condition itself finds one that is gone.
static void *waiters_of(pthread_cond_t *condition) { return *(volatile int *)condition, GHOST(condition); }

static int wait_on(pthread_cond_t *condition, pthread_mutex_t *mutex, enum patience patience) {
  static _Thread_local unsigned lone_wake_ups;
  if (is_refused(SETTLE(mutex))) return EPERM;
  if (!find_hold(mutex)) MISUSE("a thread waits on a condition without holding its mutex");
  pthread_testcancel();
  __unmaze_thread_at_wait();
  void *waiters = waiters_of(SETTLE(condition));
  bool is_woken = !__unmaze_thread_choice(2), is_listed = is_woken || patience == WAITS;
  if (__unmaze_thread_number() >= MAX_WAITERS) __unmaze_unsupported("a wait on a condition by a thread after the 64th");
  uint64_t own = UINT64_C(1) << __unmaze_thread_number();
  if (is_listed) __unmaze_thread_put(waiters, __unmaze_thread_take(waiters) | own);
  __unmaze_thread_set(mutex, 0);
  note("waits on %", condition);
  if (is_listed && !is_woken) {
    __unmaze_thread_alarm(waiters, own, 0);
    heed_cancelling();
    __unmaze_thread_sleep();
  }
  seize(mutex, 1, WAITS);
  bool was_alone = __unmaze_thread_was_alone();
  uint64_t left = is_listed ? __unmaze_thread_take(waiters) : 0;
  if (left & own) {
    __unmaze_thread_put(waiters, left & ~own);
    note("wakes from % with no signal", condition);
  } else if (is_listed) {
    __unmaze_thread_progress();
    note("wakes from %", condition);
  } else {
    __unmaze_thread_note("gives up waiting on %", condition, true);
  }
  lone_wake_ups = was_alone && left & own ? lone_wake_ups + 1 : 0;
  if (lone_wake_ups > MAX_LONE_WAKE_UPS) __unmaze_unsupported("each spurious wake-up changes what a thread does");
  pthread_testcancel();
  return is_listed ? 0 : ETIMEDOUT;
}

int pthread_cond_wait(pthread_cond_t *condition, pthread_mutex_t *mutex) { return wait_on(condition, mutex, WAITS); }

int pthread_cond_timedwait(pthread_cond_t *condition, pthread_mutex_t *mutex, const struct timespec *limit) {
  return wait_on(condition, mutex, TIMES_OUT);
}

int pthread_cond_clockwait(pthread_cond_t *condition, pthread_mutex_t *mutex, clockid_t clock,
                           const struct timespec *limit) {
  return wait_on(condition, mutex, TIMES_OUT);
}

static int wake(pthread_cond_t *condition, bool wakes_all) {
  void *waiters = waiters_of(SETTLE(condition));
  uint64_t waiting = __unmaze_thread_take(waiters), rest = waiting;
  if (!waiting) return note("signals %, on which nobody waits", condition), 0;
  if (!wakes_all && waiting & (waiting - 1))
    for (uint64_t skipped = __unmaze_thread_choice(__builtin_popcountll(waiting)); skipped; skipped--) rest &= rest - 1;
  __unmaze_thread_put(waiters, wakes_all ? 0 : waiting ^ (rest & -rest));
  __unmaze_thread_progress();
  note(wakes_all ? "broadcasts on %" : "signals %", condition);
  return 0;
}

int pthread_cond_signal(pthread_cond_t *condition) { return wake(condition, false); }
int pthread_cond_broadcast(pthread_cond_t *condition) { return wake(condition, true); }

// A reader counts itself in one of several words, by its thread's number, and a writer seizes them all. So the order of
// two readers is no matter to the search.
enum { READER_WORDS = 8, WRITER = 1 << 30 };

static unsigned *word_of(pthread_rwlock_t *lock, unsigned index) { return (unsigned *)lock + index % READER_WORDS; }

int pthread_rwlockattr_init(pthread_rwlockattr_t *attributes) { return attributes->__align = 0; }
int pthread_rwlockattr_destroy(pthread_rwlockattr_t *attributes) { return 0; }

int pthread_rwlock_init(pthread_rwlock_t *lock, const pthread_rwlockattr_t *attributes) {
  *lock = (pthread_rwlock_t)PTHREAD_RWLOCK_INITIALIZER;
  return 0;
}

int pthread_rwlock_destroy(pthread_rwlock_t *lock) { return pthread_rwlock_init(lock, NULL); }

static bool writes(const pthread_rwlock_t *lock) {
  struct hold *hold = find_hold(lock);
  return hold && !hold->is_shared;
}

static int lock_to_read(pthread_rwlock_t *lock, enum patience patience) {
  if (writes(SETTLE(lock))) return refuse(lock, patience) == EBUSY ? EBUSY : EDEADLK;
  unsigned *word = word_of(lock, __unmaze_thread_number());
  // A writer that does not have the last word is still waiting, and keeps no reader out.
  __unmaze_thread_alarm(word_of(lock, READER_WORDS - 1), WRITER, 0);
  uint64_t readers = patience == WAITS ? __unmaze_thread_take_unless(word, WRITER) : __unmaze_thread_take(word);
  end_wait();
  if (readers == WRITER) return refuse(lock, patience);
  __unmaze_thread_put(word, readers + 1);
  note("locks % to read", lock);
  add_hold(lock, true);
  return 0;
}

static void free_words(pthread_rwlock_t *lock, unsigned count) {
  while (count-- > 0) __unmaze_thread_set(word_of(lock, count), 0);
}

static int lock_to_write(pthread_rwlock_t *lock, enum patience patience) {
  if (writes(SETTLE(lock))) return refuse(lock, patience) == EBUSY ? EBUSY : EDEADLK;
  for (unsigned index = 0; index < READER_WORDS; index++)
    if (!seize(word_of(lock, index), WRITER, patience)) return free_words(lock, index), refuse(lock, patience);
  note("locks % to write", lock);
  add_hold(lock, false);
  return 0;
}

int pthread_rwlock_unlock(pthread_rwlock_t *lock) {
  struct hold *hold = find_hold(SETTLE(lock));
  if (!hold) MISUSE("a lock is released by a thread that does not hold it");
  unsigned *word = word_of(lock, __unmaze_thread_number());
  if (hold->is_shared)
    __unmaze_thread_put(word, __unmaze_thread_take_unless(word, WRITER) - 1);
  else
    free_words(lock, READER_WORDS);
  drop_hold(hold);
  note("unlocks %", lock);
  __unmaze_thread_at_rest();
  return 0;
}

int pthread_rwlock_rdlock(pthread_rwlock_t *lock) { return lock_to_read(lock, WAITS); }
int pthread_rwlock_wrlock(pthread_rwlock_t *lock) { return lock_to_write(lock, WAITS); }
int pthread_rwlock_tryrdlock(pthread_rwlock_t *lock) { return lock_to_read(lock, TRIES); }
int pthread_rwlock_trywrlock(pthread_rwlock_t *lock) { return lock_to_write(lock, TRIES); }
TIMED(pthread_rwlock_timedrdlock, pthread_rwlock_t, lock_to_read)
TIMED(pthread_rwlock_timedwrlock, pthread_rwlock_t, lock_to_write)
CLOCKED(pthread_rwlock_clockrdlock, pthread_rwlock_t, lock_to_read)
CLOCKED(pthread_rwlock_clockwrlock, pthread_rwlock_t, lock_to_write)

int sem_init(sem_t *semaphore, int is_shared, unsigned value) {
  if (value > SEM_VALUE_MAX) return errno = EINVAL, -1;
  return *(unsigned *)semaphore = value, 0;
}

int sem_destroy(sem_t *semaphore) { return destroy(semaphore); }

int sem_getvalue(sem_t *semaphore, int *value) {
  *value = __unmaze_thread_take(semaphore);
  return note("looks at %", semaphore), 0;
}

static int set_count(sem_t *semaphore, uint64_t count, const char *move) {
  __unmaze_thread_put(semaphore, count);
  __unmaze_thread_progress();
  note(move, semaphore);
  return 0;
}

int sem_post(sem_t *semaphore) {
  // No count is that high. Saying so tells the search that a put follows.
  uint64_t count = __unmaze_thread_take_unless(semaphore, UINT_MAX);
  if (count == SEM_VALUE_MAX) __unmaze_unsupported("a semaphore that overflows");
  return set_count(semaphore, count + 1, "posts %");
}

static int count_down(sem_t *semaphore, enum patience patience) {
  if (patience != TRIES) begin_wait();
  uint64_t count = patience == WAITS ? __unmaze_thread_take_unless(semaphore, 0) : __unmaze_thread_take(semaphore);
  end_wait();
  if (count) return set_count(semaphore, count - 1, "takes one from %");
  note("finds % empty", semaphore);
  return errno = patience == TRIES ? EAGAIN : ETIMEDOUT, -1;
}

int sem_wait(sem_t *semaphore) { return count_down(semaphore, WAITS); }
int sem_trywait(sem_t *semaphore) { return count_down(semaphore, TRIES); }
TIMED(sem_timedwait, sem_t, count_down)
CLOCKED(sem_clockwait, sem_t, count_down)

int pthread_barrierattr_init(pthread_barrierattr_t *attributes) { return attributes->__align = 0; }
int pthread_barrierattr_destroy(pthread_barrierattr_t *attributes) { return 0; }
int pthread_barrier_destroy(pthread_barrier_t *barrier) { return destroy(barrier); }

int pthread_barrier_init(pthread_barrier_t *barrier, const pthread_barrierattr_t *attributes, unsigned count) {
  return count ? (*(unsigned *)barrier = count, 0) : EINVAL;
}

int pthread_barrier_wait(pthread_barrier_t *barrier) {
  note("comes to %", SETTLE(barrier));
  uint64_t round = __unmaze_thread_barrier(barrier, *(unsigned *)barrier);
  // Which thread is the serial one matters only to a program that looks.
  bool is_serial = __unmaze_thread_uses("pthread_barrier_wait") == 2 && __unmaze_thread_take(GHOST(barrier)) < round;
  if (is_serial) __unmaze_thread_put(GHOST(barrier), round);
  __unmaze_thread_note(is_serial ? "passes % as the serial thread" : "passes %", barrier, is_serial);
  return is_serial ? PTHREAD_BARRIER_SERIAL_THREAD : 0;
}

enum { NEW, RUNNING, DONE };

bool begin_once(void *word) {
  if (__unmaze_thread_take_unless(word, RUNNING) == DONE) return note("finds % done", word), false;
  __unmaze_thread_put(word, RUNNING);
  __unmaze_thread_progress();
  note("is the first at %", word);
  return true;
}

void end_once(void *word, bool is_done) { __unmaze_thread_set(word, is_done ? DONE : NEW); }

struct attempt {
  pthread_once_t *once;
  bool is_done;
};

static void end_attempt(struct attempt *attempt) { end_once(attempt->once, attempt->is_done); }

int pthread_once(pthread_once_t *once, void (*run)(void)) {
  if (!begin_once(once)) return 0;
  // An exception leaves it to the next caller.
  __attribute__((cleanup(end_attempt))) struct attempt attempt = {once};
  run();
  attempt.is_done = true;
  return 0;
}
