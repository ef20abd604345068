// Many paths, and no fault. It rejects the inputs that start with '!'.
#include "main.h"

static volatile int sink;

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  for (size_t at = 0; at < size; at++) {
    switch (data[at]) {
      case 'a': sink += 1; break;
      case 'b': sink ^= 2; break;
      case 'c': sink *= 3; break;
      case 'd': sink -= 4; break;
      case 'e': sink |= 5; break;
      case 'f': sink &= 6; break;
    }
  }
#ifdef EXTENDED
  if (size > 3 && data[3] == 'z') sink = 0;
#endif
  return size > 0 && data[0] == '!' ? -1 : 0;
}
