// LLVMFuzzerMutate changes what it is given, and keeps within its room.
#include <assert.h>
#include <stdint.h>
#include <string.h>

size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t max_size);

int main(void) {
  uint8_t bytes[33] = {[32] = 77}, before[33];
  size_t size = 0, longest = 0, shrunk = 0;
  for (int i = 0; i < 1000; i++) {
    memcpy(before, bytes, sizeof bytes);
    size_t next = LLVMFuzzerMutate(bytes, size, 32);
    assert(next >= 1 && next <= 32 && bytes[32] == 77);
    assert(next != size || memcmp(before, bytes, size) != 0);
    shrunk += next < size;
    size = next;
    longest = size > longest ? size : longest;
  }
  return !(longest == 32 && shrunk > 0);
}
