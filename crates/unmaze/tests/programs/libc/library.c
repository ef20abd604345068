// A reader that is not instrumented, and moves what it read with the C library alone.
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static volatile size_t size = 8;

char *load_with_read(const char *path) {
  char bytes[16] = {0};
  read(open(path, O_RDONLY), bytes, size);
  return realloc(memcpy(calloc(1, 16), bytes, size), 1 << 20);
}

char *load_with_stdio(const char *path) {
  char line[16] = {0}, *copy = calloc(1, 32);
  FILE *file = fopen(path, "r");
  fgets(line, sizeof line, file);
  fclose(file);
  snprintf(copy, 32, "<%s>", line);
  return copy;
}

int scan_number(const char *path, int *number) {
  FILE *file = fopen(path, "r");
  int count = fscanf(file, "%d", number);
  fclose(file);
  return count;
}
