// One goal for each optional part of tracing.
#include "main.h"

static volatile int sink;
static uint8_t table[256];

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  if (size < 16 || size > 200) return 0;
  for (int at = 0; at < 256; at++) table[at] = at * 167 + 13;
  if (size == 77) sink = 1;
  if (table[data[0]] == 9) sink = 2;
  float number;
  memcpy(&number, data + 1, sizeof number);
  if (number > 1000.0f && number < 1001.0f) sink = 3;
  sink = 1000 / (data[5] ^ 0x5a);
  char word[8] = {0};
  memcpy(word, data + 6, sizeof word - 1);
  if (atoi(word) == 4242) sink = 4;
  return 0;
}
