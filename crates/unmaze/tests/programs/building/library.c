// A library with a branch that only the right four bytes pass.
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

static uint32_t mix(uint32_t word) { return (word ^ word >> 11) * 0x9e3779b1u; }

int judge(const unsigned char *bytes) {
  uint32_t word;
  memcpy(&word, bytes, sizeof word);
  if (mix(word) == 0x1badb002) abort();
  return mix(word) % 100;
}
