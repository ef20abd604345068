// Four options each lead to a function, and a fifth to a crash if the program is confined.
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static volatile int seen;

#define ACTION(name, bit) \
  __attribute__((noinline)) void name(void) { seen |= 1 << bit; }

ACTION(append, 0)
ACTION(backup, 1)
ACTION(compress, 2)
ACTION(digest, 3)

int main(int count, char **words) {
  if (getchar() == EOF)
    return 0;
  for (int option; (option = getopt(count, words, "abcdz")) != -1;) {
    switch (option) {
    case 'a': append(); break;
    case 'b': backup(); break;
    case 'c': compress(); break;
    case 'd': digest(); break;
    case 'z':
      if (!fopen("precious", "w"))
        abort();
    }
  }
}
