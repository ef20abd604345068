#include "pak.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  pak_read(data, size);
  return 0;
}
