// A large part that is easy to cover, and a few small ones that take some steps to get into.
#include "main.h"

#define OPAQUE __attribute__((noinline))
static volatile uint32_t sink;

#define STEP(n) if (data[(n) % 24 + 8] % 97 == (n) % 97 && data[(n) % 7 + 1] > (n) % 200) sink += (n);
#define STEPS_4(n) STEP(n) STEP(n + 1) STEP(n + 2) STEP(n + 3)
#define STEPS_16(n) STEPS_4(n) STEPS_4(n + 4) STEPS_4(n + 8) STEPS_4(n + 12)
#define STEPS_64(n) STEPS_16(n) STEPS_16(n + 16) STEPS_16(n + 32) STEPS_16(n + 48)
OPAQUE static void sprawl(const uint8_t *data) { STEPS_64(0) STEPS_64(64) STEPS_64(128) STEPS_64(192) }

OPAQUE static void vault(const uint8_t *data) {
  puts("in the vault");
  if (data[20] == 'X')
    abort(); // crash
}

static void (*volatile door)(const uint8_t *) = vault;

OPAQUE static void corridor(const uint8_t *data) {
  if (data[3] % 61 != 7) return;
  sink++;
  if (data[9] % 61 != 19) return;
  sink++;
  if (data[14] % 61 != 33) return;
  sink++;
  if (data[25] % 61 != 50) return;
  door(data);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  static volatile int never;
  if (size < 32) return 0;
  // The shortest way there is closed.
  if (never) vault(data);
  if (data[0] == 'c') corridor(data);
  else sprawl(data);
  return 0;
}
