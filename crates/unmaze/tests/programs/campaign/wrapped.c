// A harness whose inputs end in a seal over the rest, which only its own mutator keeps right.
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t most);

static uint8_t seal(const uint8_t *data, size_t size, unsigned part) {
  uint64_t hash = part;
  for (size_t index = 0; index < size; index++) hash = (hash ^ hash >> 31 ^ data[index]) * 0x100000001b3u + 1;
  return hash >> 40;
}

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t most, unsigned seed) {
  if (seed % 97 == 0) abort();
  size = LLVMFuzzerMutate(data, size > 8 ? size - 8 : 0, most - 8);
  for (unsigned part = 0; part < 8; part++) data[size + part] = seal(data, size, part);
  return size + 8;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  if (size < 10) return 0;
  uint8_t wrong = 0;
  for (unsigned part = 0; part < 8; part++) wrong |= data[size - 8 + part] ^ seal(data, size - 8, part);
  if (!wrong && data[1] > 200) __builtin_trap();
  return 0;
}
