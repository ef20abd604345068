// Aborts on one input in 2^64, which mutation alone does not find.
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

int main(void) {
  uint32_t words[2];
  if (fread(words, sizeof words, 1, stdin) != 1) return 0;
  if ((words[0] ^ words[0] >> 7) * 2654435761u != 0x5eed1e55) return 0;
  if ((words[1] ^ words[1] << 9) + words[0] == 0xc0ffee42) abort();
  return 0;
}
