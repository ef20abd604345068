// C11's <threads.h>, on top of POSIX threads.
#include "threading.h"
#include <pthread.h>
#include <threads.h>

#define MUTEX(mutex) ((pthread_mutex_t *)(mutex))
#define CONDITION(condition) ((pthread_cond_t *)(condition))

static int status_of(int error) {
  return !error ? thrd_success : error == EBUSY ? thrd_busy : error == ETIMEDOUT ? thrd_timedout : thrd_error;
}

/// The executor widens the `int` that `start` returns.
int thrd_create(thrd_t *thread, thrd_start_t start, void *argument) {
  return status_of(pthread_create(thread, NULL, (void *(*)(void *))start, argument));
}

int thrd_join(thrd_t thread, int *result) {
  void *wide;
  int error = pthread_join(thread, &wide);
  if (result && !error) *result = (intptr_t)wide;
  return status_of(error);
}

thrd_t thrd_current(void) { return pthread_self(); }
int thrd_equal(thrd_t a, thrd_t b) { return a == b; }
int thrd_detach(thrd_t thread) { return status_of(pthread_detach(thread)); }
void thrd_exit(int result) { pthread_exit((void *)(intptr_t)result); }
void thrd_yield(void) {}
int thrd_sleep(const struct timespec *duration, struct timespec *left) { return 0; }

int mtx_init(mtx_t *mutex, int type) {
  pthread_mutexattr_t attributes = {.__align = type & mtx_recursive ? PTHREAD_MUTEX_RECURSIVE : PTHREAD_MUTEX_DEFAULT};
  return status_of(pthread_mutex_init(MUTEX(mutex), &attributes));
}

void mtx_destroy(mtx_t *mutex) { pthread_mutex_destroy(MUTEX(mutex)); }
int mtx_lock(mtx_t *mutex) { return status_of(pthread_mutex_lock(MUTEX(mutex))); }
int mtx_trylock(mtx_t *mutex) { return status_of(pthread_mutex_trylock(MUTEX(mutex))); }
int mtx_unlock(mtx_t *mutex) { return status_of(pthread_mutex_unlock(MUTEX(mutex))); }

int mtx_timedlock(mtx_t *mutex, const struct timespec *limit) {
  return status_of(pthread_mutex_timedlock(MUTEX(mutex), limit));
}

int cnd_init(cnd_t *condition) { return status_of(pthread_cond_init(CONDITION(condition), NULL)); }
void cnd_destroy(cnd_t *condition) { pthread_cond_destroy(CONDITION(condition)); }
int cnd_signal(cnd_t *condition) { return status_of(pthread_cond_signal(CONDITION(condition))); }
int cnd_broadcast(cnd_t *condition) { return status_of(pthread_cond_broadcast(CONDITION(condition))); }
int cnd_wait(cnd_t *condition, mtx_t *mutex) { return status_of(pthread_cond_wait(CONDITION(condition), MUTEX(mutex))); }

int cnd_timedwait(cnd_t *condition, mtx_t *mutex, const struct timespec *limit) {
  return status_of(pthread_cond_timedwait(CONDITION(condition), MUTEX(mutex), limit));
}

void call_once(once_flag *flag, void (*run)(void)) { pthread_once((pthread_once_t *)flag, run); }

int tss_create(tss_t *key, tss_dtor_t destroy) { return status_of(pthread_key_create(key, destroy)); }
void tss_delete(tss_t key) { pthread_key_delete(key); }
void *tss_get(tss_t key) { return pthread_getspecific(key); }
int tss_set(tss_t key, void *value) { return status_of(pthread_setspecific(key, value)); }
