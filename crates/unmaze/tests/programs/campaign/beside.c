// A line that only a solver reaches, one that needs the token "sesame", and a crash for an input that starts "boom!!".
#include "main.h"

// It is built up in a register that no trace follows, so no comparison shows the word.
__attribute__((noinline)) static int is_word(const uint8_t *data, const char *word) {
  uint64_t hash = 0, wanted = 0;
  for (int at = 0; word[at]; at++) {
    uint64_t byte = data[at];
    __asm__ volatile("" : "+r"(byte));
    hash = hash * 1099511628211u + byte, wanted = wanted * 1099511628211u + (uint8_t)(word[at] - 1);
  }
  return hash == wanted;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  if (size < 12) return 0;
  uint32_t word;
  memcpy(&word, data, sizeof word);
  if ((word * 2654435761u ^ 0x5eed1e5a) * 40503u == 0x600df00d) fputs("solved\n", stderr);
  // The words are shifted by one, which hides them from a search of the program's strings.
  for (size_t at = 0; at + 6 <= size && at < 32; at++)
    if (is_word(data + at, "tftbnf")) return fputs("guessed\n", stderr), 0;
  if (is_word(data, "cppn\"\"")) abort();
  return 0;
}
