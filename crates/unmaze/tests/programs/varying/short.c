// Aborts for two short options, a value that must be computed, and a file that starts with a keyword.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

int main(int count, char **words) {
  int is_strict = 0, level = 0;
  for (int letter; (letter = getopt(count, words, "+abQl:")) != -1;) {
    if (letter == '?') return 1;
    if (letter == 'Q') is_strict = 1;
    if (letter == 'l') level = atoi(optarg);
  }
  // The user's own arguments must arrive, whatever is added to them.
  if (count - optind != 2 || strcmp(words[optind], "fixed")) return 1;
  char start[8] = "";
  FILE *file = is_strict && (unsigned)level * 7 + 3 == 86418 ? fopen(words[optind + 1], "r") : NULL;
  if (file && fread(start, 1, 6, file) == 6 && !strcmp(start, "sesame")) abort();
}
