// Eight bugs, each behind a word of its own, beside a cache and a start-up leak that are none.
#include "main.h"
#include <limits.h>

#define BUG __attribute__((noinline)) static void

static volatile int sink;
static void *volatile kept;
static int is_closed;

BUG overflow(size_t size) {
  volatile char *block = malloc(size);
  block[size] = 1;
  free((void *)block);
}

BUG use_after_free(void) {
  char *volatile block = calloc(8, 1);
  free(block);
  sink = block[3];
}

BUG leak(void) {
  for (int i = 0; i < 2; i++) kept = malloc(24);
  kept = strdup("and another");
  kept = NULL;
}

BUG use_uninitialised(void) {
  int *volatile block = malloc(8);
  if (block[1] == 7) sink++;
  free(block);
}

BUG signed_overflow(size_t size) {
  volatile int large = INT_MAX;
  sink = large + (int)size;
}

BUG step(void) { sink |= 1; }

BUG endless_loop(void) {
  while (sink != 2) step(), sink |= 4, sink |= 8;
}

BUG huge_allocation(size_t size) {
  kept = malloc(size << 32);
  free(kept);
}

BUG write_after_close(void) {
  if (is_closed) abort();
}

BUG remember(uint8_t key) {
  static void *volatile cache[256];
  if (!cache[key]) cache[key] = malloc(16);
}

int LLVMFuzzerInitialize(int *count, char ***arguments) {
  kept = malloc(100);
  kept = NULL;
  return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  if (size < 5) return 0;
  remember(data[4]);
  if (has_word(data, 0x1badb002)) overflow(size);
  if (has_word(data, 0x2badf00d)) use_after_free();
  if (has_word(data, 0x3eadbeef)) leak();
  if (has_word(data, 0x4ee1dead)) use_uninitialised();
  if (has_word(data, 0x5ca1ab1e)) signed_overflow(size);
  if (has_word(data, 0x60ddf00d)) endless_loop();
  if (has_word(data, 0x7ea7be11)) huge_allocation(size);
  if (has_word(data, 0x45534f4c)) is_closed = 1;  // LOSE
  if (has_word(data, 0x45544952)) write_after_close();  // RITE
  return 0;
}
