// Unless HARNESS is defined, a `main` that gives the harness the file in its first argument, or standard input.
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static const char *input_path;

#ifndef HARNESS
int main(int count, char **arguments) {
  static uint8_t data[1 << 16];
  input_path = count > 1 ? arguments[1] : NULL;
  FILE *file = input_path ? fopen(input_path, "rb") : stdin;
  if (!file) return 1;
  LLVMFuzzerTestOneInput(data, fread(data, 1, sizeof data, file));
  return 0;
}
#endif

// A test of four bytes that the optimiser cannot join with the next.
__attribute__((noinline, unused)) static int has_word(const uint8_t *data, uint32_t wanted) {
  uint32_t word;
  memcpy(&word, data, sizeof word);
  return word == wanted;
}
