// Bugs that a campaign finds sooner if it spends its time well. LOCK names one.
// The first byte chooses one of 64 rooms, and there is a seed for each.
#include "main.h"

#include <fcntl.h>
#include <sys/mman.h>

#define OPAQUE __attribute__((noinline))
// The numbers are octal.
#define EIGHT(each, at) each(at##0) each(at##1) each(at##2) each(at##3) each(at##4) each(at##5) each(at##6) each(at##7)
#define SIXTEEN(each, at, next) EIGHT(each, at) EIGHT(each, next)
#define ALL(each) SIXTEEN(each, 00, 01) SIXTEEN(each, 02, 03) SIXTEEN(each, 04, 05) SIXTEEN(each, 06, 07)
#define BRANCH(number) if (sink != number + 1000) sink += number;

enum { SIZE = 8, LUCKY = 28 };
static volatile int sink;
static uint64_t *chances;

static uint32_t word_at(const uint8_t *data) {
  uint32_t word;
  memcpy(&word, data, sizeof word);
  return word;
}

OPAQUE static void hall(void) { ALL(BRANCH) }

// Where luck decides, the time to a bug varies too much to test. So the chances at it are counted, in a file.
static int is_lucky(const uint8_t *data) {
  ++*chances;
  return word_at(data + 4) == 0x10c4ed00;
}

// The bug is in the one room that has many edges of its own.
static void hoard(const uint8_t *data, int room) {
  if (room != LUCKY) return;
  hall();
  if (is_lucky(data)) abort();
}

OPAQUE static void guard(uint32_t value) {
  if (value == 0x5eed1e55) abort();
}

// Only one of the many callers can pass the guard.
static void guarded(const uint8_t *data, int room) { guard(word_at(data + 4) >> 2 * (room != LUCKY)); }

// The guard can be passed only late in a loop.
static void late(const uint8_t *data, int room) {
  for (volatile int round = 0; round < 300; round++) guard(word_at(data + 4) >> 2 * (round < 256));
}

OPAQUE static uint32_t mixed(uint32_t word) {
  for (int round = 0; round < 160; round++) word = (word ^ word >> 15) * 2654435761u;
  return word;
}

// The last of many closed doors opens on a long way. Each has a key of two bytes.
static void doors(const uint8_t *data) {
  uint32_t key = mixed(word_at(data + 4) >> 16);
#define CLOSED(number) if (key == mixed(0xa1b2 + number)) { sink += number; return; }
  SIXTEEN(CLOSED, 00, 01)
  if (key != mixed(0xc0fe)) return;
  ALL(BRANCH)
  abort();
}

typedef void Inside(const uint8_t *data, int room);
#define ROOM(number) \
  OPAQUE static void room##number(const uint8_t *data, Inside *inside) { inside(data, number), sink = number; }
ALL(ROOM)

static void enter(const uint8_t *data, Inside *inside) {
#define DOOR(number) case number: return room##number(data, inside);
  switch (data[0]) { ALL(DOOR) }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  static const char *lock;
  if (!lock) {
    lock = getenv("LOCK");
    chances = mmap(NULL, sizeof *chances, PROT_READ | PROT_WRITE, MAP_SHARED, open("chances", O_RDWR), 0);
  }
  if (size != SIZE) return 0;
  if (!strcmp(lock, "hoard")) enter(data, hoard);
  if (!strcmp(lock, "guarded")) enter(data, guarded);
  if (!strcmp(lock, "late")) enter(data, late);
  if (!strcmp(lock, "doors")) doors(data);
  return 0;
}
