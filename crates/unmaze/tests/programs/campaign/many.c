// One long trace: 192 branches, or three times that if it is `LONG`, each on a byte of its own,
// after a computation that makes each query slow.
#include "main.h"

static volatile uint32_t sink;

__attribute__((noinline)) static uint32_t stir(uint32_t value) {
  for (int round = 0; round < 96; round++) value = (value ^ value >> 7) * 0x2c1b3c6d + round;
  return value;
}

#define ONE(at) if (stir(data[at]) == wanted) sink += at;
#define FOUR(at) ONE(at) ONE(at + 1) ONE(at + 2) ONE(at + 3)
#define SIXTEEN(at) FOUR(at) FOUR(at + 4) FOUR(at + 8) FOUR(at + 12)
#define SIXTY_FOUR(at) SIXTEEN(at) SIXTEEN(at + 16) SIXTEEN(at + 32) SIXTEEN(at + 48)
#define BLOCK(at) SIXTY_FOUR(at) SIXTY_FOUR(at + 64) SIXTY_FOUR(at + 128)

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  static volatile uint32_t secret = 'x';
  uint32_t wanted = stir(secret);
#ifdef LONG
  if (size != 576) return 0;
  BLOCK(192) BLOCK(384)
#else
  if (size != 192) return 0;
#endif
  BLOCK(0)
  return 0;
}
