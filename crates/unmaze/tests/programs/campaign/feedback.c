// Bugs that edges give no lead towards. LOCK names the kind of feedback, or of repair, that does.
#include "main.h"

#define OPAQUE __attribute__((noinline))

// An automaton that takes no branch on its state. Nothing leads out of state 0.
static void automaton(const uint8_t *data, size_t size) {
  static const uint8_t next[10][16] = {
      {0}, {[7] = 2}, {[2] = 3}, {[13] = 4}, {[5] = 5}, {[11] = 6}, {[3] = 7}, {[14] = 8}, {[9] = 9},
  };
  if (size < 8) return;
  uint8_t state = 1;
  for (int at = 0; at < 8; at++) state = next[state][data[at] & 15];
  if (state == 9) abort();
}

static int is_alive;
OPAQUE static void expect(uint8_t byte, uint8_t wanted) {
  if (is_alive && ((byte ^ wanted) & 7)) is_alive = 0;
}

// One comparison, called from many places. Its count starts in a wide bucket, and stays there.
static void callers(const uint8_t *data, size_t size) {
  if (size < 15) return;
  is_alive = 1;
  for (volatile int round = 0; round < 40; round++) expect(round, round);
#define THREE(at) expect(data[at], 2 * at + 1), expect(data[at + 1], 30 - at), expect(data[at + 2], at + 7)
  THREE(0), THREE(3), THREE(6), THREE(9), THREE(12);
  if (is_alive) abort();
}

// A walk over three cases. Its start takes their counts into a wide bucket. In the rest, which the input must
// follow, no three steps in a row come twice.
static void walk(const uint8_t *data, size_t size) {
#define MANY(step) step step step step step step step step step step step
  static const char steps[] = MANY("000") MANY("111") MANY("222") "0201021002";
  enum { ALL = sizeof steps - 1, CHOSEN = 10 };
  static volatile int taken[3];
  if (size < CHOSEN) return;
  uint8_t errors[ALL] = {0}, *error = errors;
  for (int at = 0; at < CHOSEN; at++) errors[ALL - CHOSEN + at] = (data[at] ^ at * 5) & 15;
  const char *volatile end = steps + ALL;
  for (const char *step = steps; step != end; step++) {
    switch (*step - '0' + 4 * *error++) {
      case 0: taken[0] += 1; break;
      case 1: taken[1] ^= 2; break;
      case 2: taken[2] *= 3; break;
      default: return;
    }
  }
  abort();
}

static void wide_comparison(const uint8_t *data, size_t size) {
  static volatile uint32_t key = 0x5a17c3e9;
  uint32_t word;
  if (size < sizeof word) return;
  memcpy(&word, data, sizeof word);
  if (((word ^ key) & 0x3f3f3f3f) == 0x3b3d1134) abort();
}

OPAQUE static uint32_t sum_of(const uint8_t *data, size_t size) {
  uint32_t sum = 17;
  while (size--) sum = (sum << 5 | sum >> 27) * 2654435761u + *data++;
  return sum;
}

// A sum of no known kind, inside another one.
static void summed(const uint8_t *data, size_t size) {
  static volatile int depth;
  uint32_t sums[2];
  if (size < 40) return;
  memcpy(sums, data, sizeof sums);
  if (sums[0] != sum_of(data + 4, 36) || sums[1] != sum_of(data + 8, 32)) return;
  if ((data[10] & 31) != 3) return;
  depth++;
  if ((data[17] & 31) != 9) return;
  depth++;
  if ((data[30] & 31) == 20) abort();
}

// Each box is a length, that many bytes, and a mark. Each of the outer ones holds just the next.
OPAQUE static void open_box(const uint8_t *data, size_t size, int depth) {
  static volatile int sink;
  if (size < 3) return;
  size_t length = data[0] << 8 | data[1];
  if (length + 3 != size || data[2 + length] != '0' + depth) return;
  switch (depth) {
    case 0: sink += 1; break;
    case 1: sink ^= 2; break;
    case 2: sink *= 3; break;
    default: if (length > 12) abort(); else return;
  }
  open_box(data + 2, length, depth + 1);
}

// One kind of input shows what a field should be, and another kind needs that.
static void two_kinds(const uint8_t *data, size_t size) {
  static volatile uint32_t magic = 0x1badb002, sink;
  static const char *volatile kind = "LLLL";
  uint32_t wanted = magic;
  if (size != 4000) return;
  if (sum_of(data, 4) != sum_of((const uint8_t *)kind, 4)) {
    if (has_word(data + 2000, wanted)) sink++;
  } else if (sum_of(data + 2000, 4) == sum_of((const uint8_t *)&wanted, 4)) {
    abort();
  }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  static void (*lock)(const uint8_t *, size_t);
  if (!lock) {
    const char *name = getenv("LOCK");
    if (!strcmp(name, "data")) lock = automaton;
    if (!strcmp(name, "callers")) lock = callers;
    if (!strcmp(name, "ngrams")) lock = walk;
    if (!strcmp(name, "splits")) lock = wide_comparison;
    if (!strcmp(name, "sums")) lock = summed;
    if (!strcmp(name, "patches")) lock = two_kinds;
  }
  if (lock) lock(data, size);
  else open_box(data, size, 0);
  return 0;
}
