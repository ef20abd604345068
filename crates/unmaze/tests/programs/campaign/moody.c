// A harness whose path depends on more than its input. MOOD says how.
#include "main.h"
#include <sys/random.h>
#include <sys/stat.h>

static volatile int sink;
static int executions;

__attribute__((noinline)) static void fill_table(void) {
  for (int i = 0; i < 3; i++) sink += i;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  static int has_table;
  const char *mood = getenv("MOOD");
  executions++;
  if (*mood == 'r') {
    uint8_t rounds;
    getrandom(&rounds, 1, 0);
    for (int i = 0; i < rounds; i++) sink++;
    if (size > 4 && has_word(data, 0x5eed5eed)) abort();
  } else if (*mood == 'l') {
    // Only the first such input of a process runs new code. A shift hides the test from coverage.
    volatile int is_first = size > 0 ? (1 << (data[0] & 15)) >> 7 & 1 & ~has_table : 0;
    if (is_first) has_table = 1, fill_table();
  } else if (*mood == 'o') {
    // Only once in a folder, whatever the process.
    volatile char *block = malloc(8);
    if (executions == 100 && mkdir("happened", 0700) == 0) block[8] = 1;
    free((void *)block);
  } else if (executions == 500) {
    abort();
  }
  return 0;
}
