// Pseudo-random numbers, in glibc's sequences, and real ones, which may be anything.
#include "model.h"
#include <sys/types.h>

/// `random` adds the numbers that it made 31 and 3 steps ago.
enum { LONG_LAG = 31, SHORT_LAG = 3 };

static struct {
  enum { UNSEEDED, SEEDED, SEEDED_SYMBOLICALLY } state;
  uint32_t history[LONG_LAG];
  unsigned oldest;
} generator;

static uint32_t step(void) {
  unsigned at = generator.oldest;
  generator.oldest = (at + 1) % LONG_LAG;
  return generator.history[at] += generator.history[(at + LONG_LAG - SHORT_LAG) % LONG_LAG];
}

void srandom(unsigned seed) {
  generator.state = __unmaze_is_symbolic(seed) ? SEEDED_SYMBOLICALLY : SEEDED;
  if (generator.state != SEEDED) return;
  int64_t word = (int32_t)(seed ? seed : 1);
  for (int i = 0; i < LONG_LAG; i++) {
    generator.history[i] = word;
    word = word * 16807 % INT32_MAX;
    if (word < 0) word += INT32_MAX;
  }
  generator.oldest = SHORT_LAG;
  for (int i = 0; i < 10 * LONG_LAG; i++) step();
}
EXPORT(srand, srandom);

uint32_t arc4random(void) {
  uint32_t choice;
  __unmaze_choose(&choice, sizeof choice);
  return choice;
}

/// No solver can follow a seed through the generator. After a symbolic one, such as the time, any number may come.
long random(void) {
  if (generator.state == UNSEEDED) srandom(1);
  return (generator.state == SEEDED ? step() : arc4random()) >> 1;
}

int rand(void) { return random(); }

int rand_r(unsigned *seed) {
  int result = 0;
  for (int bits = 11, i = 0; i < 3; i++, bits = 10) {
    *seed = *seed * 1103515245 + 12345;
    result = result << bits | (*seed >> 16 & ((1 << bits) - 1));
  }
  return result;
}

static uint64_t state_48;
static uint64_t step_48(void) { return state_48 = (state_48 * 0x5deece66d + 11) % (1ul << 48); }

void srand48(long seed) { state_48 = (uint64_t)(uint32_t)seed << 16 | 0x330e; }
double drand48(void) { return step_48() * 0x1p-48; }
long lrand48(void) { return step_48() >> 17; }
long mrand48(void) { return (int32_t)(step_48() >> 16); }

uint32_t arc4random_uniform(uint32_t bound) { return least(arc4random(), excess(bound, 1)); }
void arc4random_buf(void *bytes, size_t size) { __unmaze_choose(bytes, __unmaze_each(size)); }
ssize_t getrandom(void *bytes, size_t size, unsigned flags) { return arc4random_buf(bytes, size), size; }
int getentropy(void *bytes, size_t size) { return size > 256 ? (errno = EIO, -1) : (arc4random_buf(bytes, size), 0); }
