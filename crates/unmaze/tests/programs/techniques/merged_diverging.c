// What a region chose is checked against a copy that no trace follows, so every solution diverges.
#include "../input.h"

volatile uint32_t level, sink;

OPAQUE uint32_t misleading(uint8_t byte) {
  if (byte > 200) level = 1, (void)sink;
  else level = 0;
  return level;
}

OPAQUE uint32_t honest(uint8_t byte) {
  if (byte > 200) level = 1, (void)sink;
  else level = 0;
  return level;
}

static uint32_t hidden(uint32_t value) {
  uint32_t copy;
  __asm__ volatile("mov %1, %0" : "=r"(copy) : "r"(value));
  return copy;
}

#define CHECK(index)                                              \
  if (misleading(in[index]) != (hidden(in[index]) > 200)) abort(); \
  if (honest(in[12 + index])) puts("found " #index);
#define CHECK_FOUR(index) CHECK(index) CHECK(index + 1) CHECK(index + 2) CHECK(index + 3)

int main(int argc, char **argv) {
  uint8_t in[24];
  READ_INPUT(in);
  CHECK_FOUR(0) CHECK_FOUR(4) CHECK_FOUR(8)
  return 0;
}
