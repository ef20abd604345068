// A harness with a fault in the body of a record, which needs four bytes.
#include <stddef.h>
#include <stdint.h>

static const char names[4] = "abc";

static int describe(const uint8_t *body, size_t size) {
  return size > 1 && body[0] == 'n' ? names[body[1] % 5] : 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  if (size < 3 || data[0] != 'R') return 0;
  if (data[1] == 'x') return 0;
  describe(data + 2, size - 2);
  return 0;
}
