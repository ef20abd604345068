// The life of a thread: its start, its end, cancelling, and the values that it keeps under keys.
#include "threading.h"
#include <limits.h>
#include <linux/futex.h>
#include <pthread.h>
#include <sched.h>
#include <stdarg.h>
#include <sys/syscall.h>

void __unmaze_at_thread_exit(void);
_Noreturn void jump(void *buffer, int result) __asm__("_longjmp");

/// It is never freed, so a second join can be told from the first.
struct thread {
  void *(*start)(void *);
  void *argument, *result;
  bool is_detached, is_joined;
};

struct attributes {
  int detach_state;
  size_t stack_size;
};

struct key {
  void (*destroy)(void *);
};

struct specific {
  struct specific *next;
  pthread_key_t key;
  void *value;
};

static _Thread_local struct thread *self;
static _Thread_local struct specific *specifics;
static _Thread_local __pthread_unwind_buf_t *cleanups;
static _Thread_local int cancel_state, cancel_type;

/// The main thread gets its record on first need.
static struct thread *current(void) {
  if (!self) self = calloc(1, sizeof *self);
  return self;
}

pthread_t pthread_self(void) { return (pthread_t)current(); }
int pthread_equal(pthread_t a, pthread_t b) { return a == b; }

// A key is the number of its record, which is the upper half of that's address. So making one touches nothing shared.
static struct key *record_of(pthread_key_t key) { return (struct key *)((uintptr_t)key << 32); }

int pthread_key_create(pthread_key_t *key, void (*destroy)(void *)) {
  struct key *record = malloc(sizeof *record);
  record->destroy = destroy;
  *key = (uintptr_t)record >> 32;
  return 0;
}

int pthread_key_delete(pthread_key_t key) { return record_of(key)->destroy = NULL, 0; }

static struct specific *find_specific(pthread_key_t key) {
  struct specific *specific = specifics;
  while (specific && specific->key != key) specific = specific->next;
  return specific;
}

void *pthread_getspecific(pthread_key_t key) {
  struct specific *specific = find_specific(key);
  return specific ? specific->value : NULL;
}

int pthread_setspecific(pthread_key_t key, const void *value) {
  if (!key) return EINVAL;
  struct specific *specific = find_specific(key);
  if (!specific) {
    specific = malloc(sizeof *specific);
    *specific = (struct specific){specifics, key};
    specifics = specific;
  }
  specific->value = (void *)value;
  return 0;
}

static _Noreturn void finish(void) {
  __unmaze_at_thread_exit();
  for (int round = 0; round < PTHREAD_DESTRUCTOR_ITERATIONS; round++) {
    for (struct specific *specific = specifics; specific; specific = specific->next) {
      void *value = specific->value;
      specific->value = NULL;
      if (value && record_of(specific->key)->destroy) record_of(specific->key)->destroy(value);
    }
  }
  __unmaze_thread_finish();
}

static void run_thread(void *handle) {
  struct thread *thread = self = handle;
  note("begins", NULL);
  thread->result = thread->start(thread->argument);
  finish();
}

int pthread_create(pthread_t *handle, const pthread_attr_t *attributes, void *(*start)(void *), void *argument) {
  struct thread *thread = malloc(sizeof *thread);
  *thread = (struct thread){start, argument, NULL, attributes && ((struct attributes *)attributes)->detach_state};
  *handle = (pthread_t)thread;
  __unmaze_thread_spawn(run_thread, thread);
  note("starts %", thread);
  return 0;
}

int pthread_join(pthread_t handle, void **result) {
  struct thread *thread = (struct thread *)handle;
  if (thread == self) return EDEADLK;
  if (thread->is_joined) MISUSE("a thread is joined a second time");
  if (thread->is_detached) MISUSE("a detached thread is joined");
  begin_wait();
  thread->is_joined = true;
  __unmaze_thread_join(thread->start ? thread : NULL);
  end_wait();
  note("joins %", thread);
  if (result) *result = thread->result;
  return 0;
}

int pthread_detach(pthread_t handle) {
  struct thread *thread = (struct thread *)handle;
  if (thread->is_joined || thread->is_detached) MISUSE("a thread is detached that was joined or detached before");
  thread->is_detached = true;
  return 0;
}

// In C, `pthread_cleanup_push` is a `setjmp`, after which its handler runs and asks for the next.
void __pthread_register_cancel(__pthread_unwind_buf_t *buffer) { buffer->__pad[0] = cleanups, cleanups = buffer; }
void __pthread_unregister_cancel(__pthread_unwind_buf_t *buffer) { cleanups = buffer->__pad[0]; }

static _Noreturn void clean_up(void) {
  __pthread_unwind_buf_t *next = cleanups;
  if (!next) finish();
  cleanups = next->__pad[0];
  jump(next, 1);
}

void __pthread_unwind_next(__pthread_unwind_buf_t *done) { clean_up(); }

void pthread_exit(void *result) {
  current()->result = result;
  cancel_state = PTHREAD_CANCEL_DISABLE;
  clean_up();
}

static bool can_be_cancelled(void) {
  return cancel_state == PTHREAD_CANCEL_ENABLE && __unmaze_thread_uses("pthread_cancel");
}

int pthread_cancel(pthread_t handle) {
  // Ghost words are kept only once there are threads, and a choice makes the main one count as such.
  __unmaze_thread_choice(1);
  __unmaze_thread_set(GHOST(handle), true);
  __unmaze_thread_progress();
  note("cancels %", (void *)handle);
  return 0;
}

void pthread_testcancel(void) {
  if (!can_be_cancelled() || !__unmaze_thread_take(GHOST(current()))) return;
  note("finds that it is cancelled", NULL);
  end_wait();
  pthread_exit(PTHREAD_CANCELED);
}

void heed_cancelling(void) {
  if (can_be_cancelled()) __unmaze_thread_alarm(GHOST(current()), true, true);
}

void begin_wait(void) {
  if (!can_be_cancelled()) return;
  bool is_cancelled = __unmaze_thread_choice(2);
  pthread_testcancel();
  if (is_cancelled) __unmaze_thread_redundant();
  heed_cancelling();
}

static int exchange_setting(int *setting, int value, int *old) {
  if (value != 0 && value != 1) return EINVAL;
  if (old) *old = *setting;
  *setting = value;
  return 0;
}

int pthread_setcancelstate(int state, int *old) { return exchange_setting(&cancel_state, state, old); }

int pthread_setcanceltype(int type, int *old) {
  if (type == PTHREAD_CANCEL_ASYNCHRONOUS && __unmaze_thread_uses("pthread_cancel"))
    __unmaze_unsupported("asynchronous cancelling of a thread");
  return exchange_setting(&cancel_type, type, old);
}

int pthread_attr_init(pthread_attr_t *attributes) {
  *(struct attributes *)attributes = (struct attributes){PTHREAD_CREATE_JOINABLE, 8 << 20};
  return 0;
}

int pthread_attr_destroy(pthread_attr_t *attributes) { return 0; }

int pthread_attr_setdetachstate(pthread_attr_t *attributes, int state) {
  return exchange_setting(&((struct attributes *)attributes)->detach_state, state, NULL);
}

int pthread_attr_getdetachstate(const pthread_attr_t *attributes, int *state) {
  return *state = ((struct attributes *)attributes)->detach_state, 0;
}

int pthread_attr_setstacksize(pthread_attr_t *attributes, size_t size) {
  return ((struct attributes *)attributes)->stack_size = size, 0;
}

int pthread_attr_getstacksize(const pthread_attr_t *attributes, size_t *size) {
  return *size = ((struct attributes *)attributes)->stack_size, 0;
}

// Every schedule is tried, whatever these ask for.
int pthread_attr_setscope(pthread_attr_t *attributes, int scope) { return 0; }
int pthread_attr_setguardsize(pthread_attr_t *attributes, size_t size) { return 0; }
int pthread_setname_np(pthread_t handle, const char *name) { return 0; }
int pthread_setaffinity_np(pthread_t handle, size_t size, const cpu_set_t *cores) { return 0; }
int sched_yield(void) { return 0; }

/// A wait on a futex may return for no reason, so its caller loops, and the loop counts as waiting.
long syscall(long number, ...) {
  va_list arguments;
  va_start(arguments, number);
  if (number != SYS_futex) __unmaze_unsupported("a system call by its number");
  va_arg(arguments, void *);
  int command = va_arg(arguments, int) & FUTEX_CMD_MASK;
  va_arg(arguments, int);
  bool waits = command == FUTEX_WAIT || command == FUTEX_WAIT_BITSET;
  if (!waits && command != FUTEX_WAKE && command != FUTEX_WAKE_BITSET) __unmaze_unsupported("this use of a futex");
  bool times_out = waits && va_arg(arguments, void *) && __unmaze_thread_choice(2);
  va_end(arguments);
  return times_out ? (errno = ETIMEDOUT, -1) : 0;
}
