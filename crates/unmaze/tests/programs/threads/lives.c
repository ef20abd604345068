// What a thread has of its own, and the ways in which it ends. A macro chooses the case.
#include "together.h"
#include <errno.h>
#include <stdio.h>
#include <threads.h>

static int count;

#if LOCAL
static _Thread_local int own = 5;

static void change(void) {
  assert(own++ == 5 && errno == 0);
  errno = own;
  printf("%d\n", own);
}

int main(void) {
  own = 1;
  TOGETHER(change, change);
  assert(own == 1);
}
#elif KEYS
static pthread_key_t key;

static void add(void *amount) { count += *(int *)amount; }

static void *leave_early(void *amount) {
  assert(!pthread_getspecific(key));
  pthread_setspecific(key, amount);
  pthread_cleanup_push(add, amount);
  pthread_exit(&count);
  pthread_cleanup_pop(0);
}

int main(void) {
  int amount = 2;
  pthread_t thread;
  void *result;
  pthread_key_create(&key, add);
  pthread_setspecific(key, &amount);
  pthread_create(&thread, NULL, leave_early, &amount);
  pthread_join(thread, &result);
  assert(result == &count && count == 4);
}
#elif CANCEL
static pthread_cond_t never = PTHREAD_COND_INITIALIZER;

static void release(void *lock) { count++, pthread_mutex_unlock(lock); }

static void *idle(void *unused) {
  pthread_mutex_lock(&mutex);
  pthread_cleanup_push(release, &mutex);
  for (;;) pthread_cond_wait(&never, &mutex);
  pthread_cleanup_pop(0);
}

int main(void) {
  pthread_t thread;
  void *result;
  pthread_create(&thread, NULL, idle, NULL);
  pthread_cancel(thread);
  pthread_join(thread, &result);
  LOCKED(assert(result == PTHREAD_CANCELED && count == 1));
}
#elif STANDARD
static mtx_t lock;

static int add(void *unused) {
  mtx_lock(&lock), count++, mtx_unlock(&lock);
  return -3;
}

int main(void) {
  thrd_t thread;
  int result;
  mtx_init(&lock, mtx_plain);
  thrd_create(&thread, add, NULL);
  add(NULL);
  thrd_join(thread, &result);
  assert(result == -3 && count == 2);
}
#elif ALONE
static void add(void) { count++; }

int main(void) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  LOCKED(pthread_once(&once, add); pthread_once(&once, add); assert(pthread_mutex_trylock(&mutex) == EBUSY));
  assert(count == 1 && pthread_equal(pthread_self(), pthread_self()));
}
#endif
