// Each program here is a set of cases, run as `PROGRAM INPUT CASE`. It aborts if the case is true.
#define _GNU_SOURCE
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const char *path;
static struct { const char *name; int (*holds)(void); } cases[64];
static int case_count;

// The tests read the name and the starting input from each use of this.
#define CASE(NAME, SEED)                                         \
  static int NAME(void);                                         \
  __attribute__((constructor)) static void add_##NAME(void) {    \
    cases[case_count].name = #NAME;                              \
    cases[case_count++].holds = NAME;                            \
  }                                                              \
  static int NAME(void)

// No word of the program's is one that passes, so only a solver finds it.
static inline int is_magic(const void *bytes) {
  uint32_t word;
  memcpy(&word, bytes, sizeof word);
  return (word ^ word >> 7) == (0x6b636f6cu ^ 0x6b636f6cu >> 7);
}

// The input as a string.
static inline char *text(void) {
  static char bytes[512];
  FILE *file = fopen(path, "rb");
  bytes[fread(bytes, 1, sizeof bytes - 1, file)] = 0;
  fclose(file);
  return bytes;
}

// The same, but no byte is the input's own: `A` gives `B`, and `0` gives `3`.
static inline char *decoded(void) {
  static char bytes[65];
  FILE *file = fopen(path, "rb");
  size_t length = fread(bytes, 1, sizeof bytes - 1, file);
  for (size_t i = 0; i < length; i++) bytes[i] ^= 3;
  fclose(file);
  return bytes;
}

// Keeps the compiler from expanding a call.
#define CALL(FUNCTION) ({ __typeof__(&FUNCTION) volatile pointer = &FUNCTION; pointer; })

int main(int argc, char **argv) {
  if (argc != 3) return 2;
  path = argv[1];
  for (int i = 0; i < case_count; i++)
    if (strcmp(cases[i].name, argv[2]) == 0 && cases[i].holds()) abort();
  return 0;
}
