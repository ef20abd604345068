// A reader of records. With EARLY or LATE, nine inputs in ten abort before or after it. With DOOR, one word does.
#include "main.h"

static volatile int sink;

// The assembly hides the hash from the solver. With OVERFLOW, only a sanitizer sees the bug.
__attribute__((noinline, unused)) static void check(const uint8_t *data, size_t size) {
  uint32_t hash = 2166136261u;
  for (size_t i = 0; i < size; i++) hash = (hash ^ data[i]) * 16777619u;
  __asm__("rol $13, %0" : "+r"(hash));
#ifdef OVERFLOW
  if (hash % 10 != 0) sink = data[size + 1];
#else
  if (hash % 10 != 0) abort();
#endif
}

#define STEPS(N)                                                               \
  __attribute__((noinline)) static void record_##N(const uint8_t *body) {      \
    if (!has_word(body, 0x9e3779b9u * (N + 1))) return;                        \
    sink += N;                                                                 \
    if (body[4] == 'a' + N) sink ^= 1;                                         \
    if ((uint16_t)(body[5] * 251 + body[6] * 3) == 9000 + 7 * N) sink ^= 2;    \
  }
STEPS(0) STEPS(1) STEPS(2) STEPS(3) STEPS(4) STEPS(5) STEPS(6) STEPS(7)

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  static void (*const records[])(const uint8_t *) = {record_0, record_1, record_2, record_3,
                                                     record_4, record_5, record_6, record_7};
#ifdef EARLY
  check(data, size);
#endif
  if (size >= 12 && has_word(data, 0x43455221)) records[data[4] % 8](data + 5);
#ifdef DOOR
  if (size > 20 && has_word(data + 16, 0x0ddba115)) abort();
#endif
#ifdef LATE
  check(data, size);
#endif
  return 0;
}
