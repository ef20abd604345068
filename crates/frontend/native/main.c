// The `main` of a libFuzzer harness that is built to replay a test: it runs standard input once.
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define OPTIONAL __attribute__((weak))

OPTIONAL int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);
OPTIONAL int LLVMFuzzerInitialize(int *argc, char ***argv);
OPTIONAL void __asan_poison_memory_region(const volatile void *start, size_t size);

OPTIONAL int main(int argc, char **argv) {
  if (!LLVMFuzzerTestOneInput) {
    fputs("unmaze: the program has neither main nor LLVMFuzzerTestOneInput\n", stderr);
    return MISFIT_STATUS;
  }
  if (LLVMFuzzerInitialize) LLVMFuzzerInitialize(&argc, &argv);
  uint8_t *all = NULL;
  size_t size = 0;
  for (size_t room = 4096; !feof(stdin) && !ferror(stdin); room *= 2) {
    all = realloc(all, room);
    size += fread(all + size, 1, room - size, stdin);
  }
  // In a block of just its size, a read past the input's end is seen. An empty block still has one byte.
  uint8_t *input = memcpy(malloc(size), all, size);
  free(all);
  if (size == 0 && __asan_poison_memory_region) __asan_poison_memory_region(input, 1);
  LLVMFuzzerTestOneInput(input, size);
  free(input);
  return 0;
}
