// A library with a bug for inputs that start with `a`. MOVED moves its lines, MENDED fixes it, and NEXT has another
// behind it. With HARNESS, the program that uses it, which must find a file beside itself and know its name.
#define _GNU_SOURCE
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

void take(const uint8_t *data, size_t size);

#ifdef HARNESS
int LLVMFuzzerInitialize(int *count, char ***arguments) {
  char path[4096] = "";
  readlink("/proc/self/exe", path, sizeof path - 16);
  strcpy(strrchr(path, '/'), "/lib");
  if (access(path, F_OK) != 0 || strcmp(strrchr(**arguments, '/'), "/evolving") != 0) exit(3);
  return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  take(data, size);
  return 0;
}
#else
static volatile int sink;

#ifdef MOVED
#line 500
#endif
__attribute__((noinline)) static void first(void) {
#ifndef MENDED
  // A test can hold the bug back.
  if (access("wait", F_OK) != 0) abort();
#endif
}

__attribute__((noinline)) static void second(void) {
#ifdef NEXT
  abort();
#endif
}

void take(const uint8_t *data, size_t size) {
  for (size_t i = 0; i < size && i < 40; i++)
    if (data[i] == 'x') sink++;
  if (size > 0 && data[0] == 'a') first(), second();
  sink++;
}
#endif
