// Inputs of several kinds, by their first byte. The runs of each kind are counted in a file.
#include "main.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#define OPAQUE __attribute__((noinline))
// The numbers are octal.
#define EIGHT(each, at) each(at##0) each(at##1) each(at##2) each(at##3) each(at##4) each(at##5) each(at##6) each(at##7)
#define MANY(each) EIGHT(each, 00) EIGHT(each, 01) EIGHT(each, 02) EIGHT(each, 03)

enum { SIZE = 64 };
enum { PLAIN, RICH, CROWDED, DEEP, SLOW, INVERTED, KINDS };
static volatile int sink;
static uint64_t *runs;

// Each of these has one edge of its own.
static void plain(const uint8_t *data) {
#define ROOM(number) case number: sink = number; sink = data[number]; break;
  runs[PLAIN]++;
  switch (data[1]) { EIGHT(ROOM, 00) }
}

// This has many.
OPAQUE static void rich(void) {
#define BRANCH(number) if (sink != number + 1000) sink += number;
  runs[RICH]++;
  MANY(BRANCH) MANY(BRANCH) MANY(BRANCH) MANY(BRANCH)
}

// These share all their edges, and differ in their counts.
static void crowded(const uint8_t *data) {
#define LOOP(number) for (int round = 0; round < rounds[number]; round++) sink++;
  volatile int rounds[32];
  for (int loop = 0; loop < 32; loop++) rounds[loop] = 2;
  rounds[data[1] % 32] = 10;
  runs[CROWDED]++;
  MANY(LOOP)
}

// Each rung is found from the one below it.
static void ladder(const uint8_t *data) {
#define RUNG(number) if (data[2 + number] != 'A' + number) return; sink++;
  EIGHT(RUNG, 00) RUNG(010) RUNG(011) RUNG(012) RUNG(013)
  runs[DEEP]++;
}

// Whether inverting one of its dots is all that was done to the seed.
static int is_inverted(const uint8_t *data) {
  int changes = 0;
  for (int at = 2; at < SIZE - 1; at++) changes += data[at] ^ '.';
  return changes == 0xff;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  if (!runs) runs = mmap(NULL, KINDS * sizeof *runs, PROT_READ | PROT_WRITE, MAP_SHARED, open("runs", O_RDWR), 0);
  if (size != SIZE) return 0;
  // No mutation makes one kind of another's.
  uint32_t kind = data[0] ^ data[SIZE - 1] << 8;
  if (kind == 'p' * 0x101) plain(data);
  if (kind == 'r' * 0x101) rich();
  if (kind == 'c' * 0x101) crowded(data);
  if (kind == 'l' * 0x101) ladder(data);
  if (kind == 's' * 0x101) runs[SLOW]++, usleep(500);
  if (kind == 'i' * 0x101) runs[INVERTED] += is_inverted(data);
  return 0;
}
