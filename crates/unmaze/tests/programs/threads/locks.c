// Each kind of lock. A macro chooses the case.
#include "together.h"
#include <semaphore.h>

static int count;

#if MUTEX
static void add_twice(void) {
  LOCKED(count++);
  LOCKED(count++);
}

int main(void) {
  TOGETHER(add_twice, add_twice, add_twice);
  assert(count == 6);
}
#elif READERS
static pthread_rwlock_t lock = PTHREAD_RWLOCK_INITIALIZER;

static void look(void) {
  pthread_rwlock_rdlock(&lock);
  assert(count != 1);
  pthread_rwlock_unlock(&lock);
}

static void change(void) {
  pthread_rwlock_wrlock(&lock);
  count = 1, count = 2;
  pthread_rwlock_unlock(&lock);
}

int main(void) { TOGETHER(look, change, look, look); }
#elif BARRIER
static pthread_barrier_t barrier;

static void send(void) {
  for (int round = 1; round <= 3; round++) count = round, pthread_barrier_wait(&barrier), pthread_barrier_wait(&barrier);
}

static void receive(void) {
  for (int round = 1; round <= 3; round++) {
    pthread_barrier_wait(&barrier);
    assert(count == round);
    pthread_barrier_wait(&barrier);
  }
}

int main(void) {
  pthread_barrier_init(&barrier, NULL, 4);
  TOGETHER(receive, send, receive, receive);
}
#elif SERIAL
static pthread_barrier_t barrier;

static void meet(void) {
  if (pthread_barrier_wait(&barrier) == PTHREAD_BARRIER_SERIAL_THREAD) count++, pthread_barrier_destroy(&barrier);
}

int main(void) {
  pthread_barrier_init(&barrier, NULL, 3);
  TOGETHER(meet, meet, meet);
  assert(count == 1);
}
#elif ONCE
static pthread_once_t once = PTHREAD_ONCE_INIT;

static void prepare(void) { count++; }

static void use(void) {
  pthread_once(&once, prepare);
  assert(count == 1);
}

int main(void) { TOGETHER(use, use, use); }
#elif SEMAPHORE
static sem_t full, empty;

static void send(void) {
  for (int item = 1; item <= 3; item++) sem_wait(&empty), count = item, sem_post(&full);
}

static void receive(void) {
  for (int item = 1; item <= 3; item++) {
    sem_wait(&full);
    assert(count == item);
    sem_post(&empty);
  }
}

int main(void) {
  sem_init(&full, 0, 0), sem_init(&empty, 0, 1);
  TOGETHER(receive, send);
}
#elif RECURSIVE
static void add(void) { LOCKED(LOCKED(count++); count++); }

int main(void) {
  pthread_mutexattr_t attributes;
  pthread_mutexattr_init(&attributes);
  pthread_mutexattr_settype(&attributes, PTHREAD_MUTEX_RECURSIVE);
  pthread_mutex_init(&mutex, &attributes);
  TOGETHER(add, add);
  assert(count == 4 && pthread_mutex_unlock(&mutex) != 0 && pthread_mutex_destroy(&mutex) == 0);
}
#elif TWO_ORDERS
static pthread_rwlock_t lock = PTHREAD_RWLOCK_INITIALIZER;

static void inwards(void) { LOCKED(pthread_rwlock_wrlock(&lock); pthread_rwlock_unlock(&lock)); }

static void outwards(void) {
  pthread_rwlock_rdlock(&lock);
  LOCKED(count++);
  pthread_rwlock_unlock(&lock);
}

int main(void) { TOGETHER(inwards, outwards); }
#elif TRY
static void try_to_add(void) {
  if (pthread_mutex_trylock(&mutex) == 0) count++, pthread_mutex_unlock(&mutex);
}

int main(void) {
  TOGETHER(try_to_add, try_to_add);
  assert(count == 2);
}
#elif FOREIGN
static void release(void) { pthread_mutex_unlock(&mutex); }

int main(void) {
  pthread_mutex_lock(&mutex);
  TOGETHER(release);
}
#endif
