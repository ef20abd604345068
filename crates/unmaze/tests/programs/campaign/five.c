// Nested lists whose atoms have five bugs. How deep one lies, and what surrounds it, is up to the input.
#include "main.h"

#define APART __attribute__((noinline)) static

static volatile int sink;
static const uint8_t *at, *end;

APART void store(size_t index) {
  volatile char *block = malloc(16);
  block[16 + index % 8] = 1;
  free((void *)block);
}

APART void peek(size_t index) {
  volatile char *block = calloc(16, 1);
  sink = block[16 + index % 8];
  free((void *)block);
}

APART void release(void) {
  char *volatile block = malloc(8);
  free(block);
  free(block);
  block = NULL;
}

APART void follow(size_t index) { sink = ((volatile int *)(intptr_t)sink)[index]; }

APART void check(void) {
  fputs("```\n# broken \033[2J\n", stderr);
  abort();
}

APART void list(void);

APART void value(void) {
  switch (*at++) {
    case '(': list(); break;
    case 'W': store(end - at); break;
    case 'R': peek(end - at); break;
    case 'F': release(); break;
    case 'N': follow(end - at); break;
    case 'A': check(); break;
    case 'L': while (!sink) {} break;
  }
  sink = sink;
}

APART void list(void) {
  while (at < end && *at != ')') value();
  at += at < end;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  for (at = data, end = data + size; at < end;) list();
  return 0;
}
