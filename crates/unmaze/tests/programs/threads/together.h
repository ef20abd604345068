// Runs functions in threads of their own, and waits for them.
#include <assert.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;

static void *call(void *function) {
  ((void (*)(void))function)();
  return NULL;
}

#define TOGETHER(...)                                                                                                  \
  do {                                                                                                                 \
    void (*functions[])(void) = {__VA_ARGS__};                                                                         \
    pthread_t threads[sizeof functions / sizeof *functions];                                                           \
    for (int i = 0; i < sizeof threads / sizeof *threads; i++) pthread_create(&threads[i], NULL, call, functions[i]);  \
    for (int i = 0; i < sizeof threads / sizeof *threads; i++) pthread_join(threads[i], NULL);                         \
  } while (0)

#define LOCKED(...)                                                                                                    \
  do {                                                                                                                 \
    pthread_mutex_lock(&mutex);                                                                                        \
    __VA_ARGS__;                                                                                                       \
    pthread_mutex_unlock(&mutex);                                                                                      \
  } while (0)
