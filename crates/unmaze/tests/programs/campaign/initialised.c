// Moves uninitialised memory about and calls the C library, but decides nothing by it, unless the input starts with `U`.
#include "main.h"

static volatile int sink;

__attribute__((noinline)) static void soil_the_stack(void) {
  char unused[1 << 14];
  __asm__ volatile("" : : "r"(unused) : "memory");
}

static int by_value(const void *one, const void *other) { return *(const char *)one - *(const char *)other; }

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  if (size < 8) return 0;
  soil_the_stack();
  char text[64], printed[96];
  int number, *volatile block = malloc(16);
  memcpy(text, data, 7);
  text[7] = 0;
  if (strcmp(text, "hello") == 0 || strchr(text, '!') || atoi(text) == 77 || strtod(text, NULL) == 1.5) sink++;
  if (sscanf(text, "%d", &number) == 1 && number == 99) sink++;
  if (snprintf(printed, sizeof printed, "%d %s", data[0], text) == 5) sink++;
  qsort(text, 7, 1, by_value);
  // Which label this has depends on bits that were never written.
  int other = (block[2] > 3) * data[1] + __builtin_elementwise_max(block[2], (int)data[2]);
  block[1] = other * 3 + block[0];
  if (data[3] > 'm') block[3] = block[0] ^ data[4];
  if (data[0] == 'U' && block[0] == 5) sink++;
  free(block);
  return 0;
}

#ifdef HARNESS
size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t room);
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t room, unsigned seed) {
  size = LLVMFuzzerMutate(data, size, room);
  if (size > 0 && data[size - 1] == '?') data[size - 1] = '.';
  return size;
}
#endif
