// The work on every byte fills a trace long before the check, so a survey finds no byte that it can keep.
#include "main.h"

enum { SIZE = 2048, ROUNDS = 1000 };
static volatile uint32_t sink;

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  if (size != SIZE) return 0;
  for (size_t at = 0; at < SIZE; at++) {
    uint32_t noise = data[at];
    for (int round = 0; round < ROUNDS; round++) noise = (noise ^ noise >> 3) + round;
    sink = noise;
  }
  uint32_t word;
  memcpy(&word, data + 40, sizeof word);
  if ((word ^ word >> 10) == 0x360b3cc4u) abort();
  return 0;
}
