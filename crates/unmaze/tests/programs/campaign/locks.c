// LOCK chooses a bug that one technique is needed for.
#include "main.h"

static volatile uint32_t sink;

// No comparison shows what this is looking for.
__attribute__((noinline)) static uint32_t hash(const void *bytes, size_t size) {
  uint32_t hash = 0;
  for (size_t at = 0; at < size; at++) hash = hash * 16777619 + ((const uint8_t *)bytes)[at] + 1;
  return hash;
}

// The optimiser cannot hash these ahead of time.
static const char *volatile keyword = "sesame";
static volatile uint32_t magic = 0xc0ffee42;

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  if (size < 8) return 0;
  switch (*getenv("LOCK")) {
    case 'c':
      // A field in the midst of many bytes of the same value.
      if (size > 1500 && has_word(data + 1234, 0xdeadbeef)) abort();
      break;
    case 'd': {
      // The value is compared in one place, and needed in another.
      uint32_t wanted = magic;
      if (has_word(data, wanted)) sink = 1;
      else if (hash(data + 4, 4) == hash(&wanted, 4)) abort();
      break;
    }
    case 's':
      if (hash(data, 6) == hash(keyword, 6)) abort();
      break;
    case 't':
      // Two bytes matter, however many follow.
      if (((data[0] * 167 + 13) & 255) == 9 && (sink = 1) && ((data[1] * 167 + 13) & 255) == 99) abort();
      break;
  }
  return 0;
}
