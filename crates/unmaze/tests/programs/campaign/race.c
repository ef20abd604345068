// Two threads count with no lock, which only ThreadSanitizer notices.
#include "main.h"

#include <pthread.h>

static volatile int counted;

static void *count(void *unused) {
  counted++;
  return NULL;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  pthread_t threads[2];
  if (size != 4) return 0;
  for (int i = 0; i < 2; i++) pthread_create(&threads[i], NULL, count, NULL);
  for (int i = 0; i < 2; i++) pthread_join(threads[i], NULL);
  return 0;
}
