// Each room has another kind of door: a word in the input, an option, a variable, and a file.
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static volatile int visits;

#define ROOM(name) __attribute__((noinline)) void name(const uint8_t *data)

__attribute__((noinline)) static int has_word(const uint8_t *data, uint32_t wanted) {
  uint32_t word;
  memcpy(&word, data, sizeof word);
  return word * 3 == wanted * 3;
}

ROOM(cellar) {
  visits += data[9];
}

ROOM(vault) {
  if (has_word(data + 4, 0x646c6f67))
    cellar(data);
}

ROOM(attic) {
  visits += 2;
  if (!fopen("precious", "w"))
    abort();
}

ROOM(garden) {
  visits += 3;
}

ROOM(shed) {
  visits += 4;
}

int main(int count, char **words) {
  uint8_t data[16] = {0};
  if (fread(data, 1, sizeof data, stdin) < 8)
    return 0;
  if (has_word(data, 0x6e65706f))
    vault(data);
#ifndef INPUT_ONLY
  if (count > 1 && getopt(count, words, "k") == 'k')
    attic(data);
  if (getenv("DOORS"))
    garden(data);
  if (access("key", F_OK) == 0)
    shed(data);
#endif
}
