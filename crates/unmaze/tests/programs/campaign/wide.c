// Only an SMT solver gets past its check on 128 bits, with a number that is longer than the seed's.
// With MENDED, the check is gone.
#include "../input.h"

OPAQUE unsigned __int128 spread(unsigned __int128 value) {
  value = value << 67 ^ value << 40 ^ value << 13;
  return value + (value >> 50);
}

volatile uint64_t secret = 987654321987;

int main(int argc, char **argv) {
  char text[64] = {0};
  FILE *file = argc > 1 ? fopen(argv[1], "rb") : NULL;
  if (!file || !fread(text, 1, sizeof text - 1, file)) return 0;
#ifndef MENDED
  if (spread(strtoull(text, NULL, 10)) == spread(secret)) abort();
#endif
  return 0;
}
