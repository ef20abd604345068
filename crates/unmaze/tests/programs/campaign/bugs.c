// The first byte chooses a fault. With MENDED there is none.
#include "main.h"

static volatile int sink;

__attribute__((noinline)) static void give_up(void) {
  fputs("giving \033[2Jup\n", stderr);
  abort();
}

__attribute__((noinline)) static void write_to_null(void) {
  *(volatile int *)(intptr_t)sink = 1;
}

__attribute__((noinline)) static void recurse(int depth) {
  if (depth >= 0) recurse(depth + 1);
  sink = depth;
}

__attribute__((noinline)) static void spin(void) {
  while (!sink) {}
}

__attribute__((noinline)) static void eat_memory(void) {
  static char *volatile block;
  while ((block = malloc(1 << 20))) memset(block, 1, 1 << 20);
}

__attribute__((noinline)) static void overflow(size_t size) {
  volatile char *block = malloc(size);
  block[size] = 1;
  free((void *)block);
}

__attribute__((noinline)) static void lose_memory(void) {
  static void *volatile block;
  block = malloc(40);
  block = NULL;
}

__attribute__((noinline)) static void doze(void) {
  int usleep(unsigned);
  sink = usleep(120000);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  if (size == 0) return 0;
  const char *enabled = getenv("BUGS");
#ifdef MENDED
  enabled = NULL;
#endif
  if (!enabled || !strchr(enabled, data[0])) return 0;
  switch (data[0]) {
    case 'a': give_up(); break;
    case 's': write_to_null(); break;
    case 'r': recurse(0); break;
    case 'h': spin(); break;
    case 'm': eat_memory(); break;
    case 'o': overflow(size); break;
    case 'l': lose_memory(); break;
    case 'z': doze(); break;
  }
  return 0;
}
