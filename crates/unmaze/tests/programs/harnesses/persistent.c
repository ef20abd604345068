// A program for AFL++, with its hard tests in `main` itself. Macros choose its style.
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#ifndef __AFL_FUZZ_TESTCASE_LEN
#error "the macros are missing"
#endif

__AFL_FUZZ_INIT();

static void note(const char *what) {
  FILE *log = fopen("log", "a");
  fputs(what, log);
  fclose(log);
}

static void set_up(void) {
  note("s");
#ifdef __AFL_HAVE_MANUAL_CONTROL
  __AFL_INIT();
#endif
}

int main(int count, char **arguments) {
  int rounds = 0;
  set_up();
#ifdef READS
  unsigned char bytes[64];
#else
  unsigned char *bytes = __AFL_FUZZ_TESTCASE_BUF;
#endif
#ifndef ONCE
  while (__AFL_LOOP(100))
#endif
  {
#ifdef READS
    FILE *file = count > 1 ? fopen(arguments[1], "rb") : stdin;
    size_t length = fread(bytes, 1, sizeof bytes, file);
    if (file != stdin) fclose(file);
#else
    size_t length = __AFL_FUZZ_TESTCASE_LEN;
#endif
    if (++rounds == 100) note("r");
    if (rounds > 100) note("!");
    uint32_t word;
    if (length * 7 == 161 && (memcpy(&word, bytes + 3, sizeof word), (word * 2654435761u ^ 0x5eed1e5a) * 40503u == 0x600df00d)) abort();
  }
  return rounds == 1 ? 7 : 8;
}
