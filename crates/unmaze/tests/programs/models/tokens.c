// INPUT OUTPUT: says of each word in the first line whether it is a keyword, a number or neither.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

extern const char *const keywords[];

int main(int argc, char **argv) {
  FILE *input = fopen(argv[1], "r"), *output = fopen(argv[2], "w");
  char line[32], *end;
  if (!fgets(line, sizeof line, input)) return 1;
  for (char *word = strtok(line, " \n"); word; word = strtok(NULL, " \n")) {
    const char *const *keyword = keywords;
    while (*keyword && strcmp(*keyword, word)) keyword++;
    long number = strtol(word, &end, 0);
    if (*keyword) fprintf(output, "keyword %s\n", *keyword);
    else if (!*end) fprintf(output, "number %ld\n", number);
    else fprintf(output, "other %s\n", word);
  }
  return fclose(output);
}
