// Fills `object` from the file that the first argument names, or returns from `main`.
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

#define READ_INPUT(object)                                    \
  do {                                                        \
    FILE *file = argc > 1 ? fopen(argv[1], "rb") : NULL;      \
    if (!file) return 0;                                      \
    size_t got = fread(&(object), 1, sizeof(object), file);   \
    fclose(file);                                             \
    if (got != sizeof(object)) return 0;                      \
  } while (0)

#define OPAQUE __attribute__((noinline))
