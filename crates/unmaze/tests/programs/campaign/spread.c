// Doors that only a seed opens, and a chain of words that a solver must find. The last door hides a crash.
#include "main.h"
#include <unistd.h>

static volatile uint32_t sink;
static const char *volatile words[] = {"first-door", "second-door", "third-door", "trap-door"};

// Neither a comparison nor a quick query shows what this is looking for.
static int opens(int door, const uint8_t *data, size_t size) {
  uint64_t sums[2] = {0};
  const char *word = words[door];
  for (size_t at = 0; at < size; at++) sums[0] = sums[0] * 1099511628211u + data[at];
  for (size_t at = 0; word[at]; at++) sums[1] = sums[1] * 1099511628211u + (uint8_t)word[at];
  __asm__("" : "+r"(sums[0]));
  return sums[0] * sums[0] * 31 + sums[0] == sums[1] * sums[1] * 31 + sums[1] && size == strlen(word);
}

#define ROOM(name, word)                                             \
  __attribute__((noinline)) static void name(const uint8_t *data) { \
    if (has_word(data, word)) sink += 1;                             \
    if (data[4] * 3 + data[5] == (word & 511)) sink ^= word;         \
  }
ROOM(north, 0x11223344)
ROOM(south, 0x55667788)
ROOM(east, 0x99aabb0c)
ROOM(west, 0xddeeff10)

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  if (opens(0, data, size)) sink += 1;
  if (opens(1, data, size)) sink ^= 2;
  if (opens(2, data, size)) sink *= 3;
  if (opens(3, data, size)) abort();
  if (size < 32) return 0;
  north(data), south(data + 8), east(data + 16), west(data + 24);
#ifdef SLOW
  usleep(300);
#endif
#ifdef OTHER
  sink = 0;
#endif
  return 0;
}
