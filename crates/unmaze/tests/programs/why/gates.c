/* A harness with a line behind each kind of blocker. Tests find a line by the name in its comment. */
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#define APART __attribute__((noinline))

int foreign_negate(int value);
volatile int sink, verbose;

static APART uint32_t word(const uint8_t *at) {
  uint32_t value;
  memcpy(&value, at, sizeof value);
  return value;
}

APART void explain(int value) {
  sink = value; /* @independent */
  sink = value + 1;
  sink = value + 2;
  sink = value + 3;
  sink = value + 4;
  sink = value + 5;
}

APART void export_all(void) {
  sink = 1; /* @never-reached */
}

void inlined(int value) {
  sink = value;
}

static void usual(void) { sink = 2; }
static void unusual(void) {
  sink = 3; /* @pointer */
}
void (*handlers[])(void) = {usual, unusual};

static APART void second_look(uint32_t kind) {
  if (kind == 0x7a7a7a7a) /* @second-look */
    sink = 4; /* @unsat */
}

static APART uint64_t digest(const uint8_t *data) {
  uint64_t state = word(data) | (uint64_t)word(data + 4) << 32;
  for (int round = 0; round < 24; round++) state = (state * state ^ state >> 23) + word(data + 4 * (round % 2));
  return state;
}

static APART int is_signed(const uint8_t *at) {
  if (word(at) != 0x600df00d) /* @signature */
    return 0;
  sink = 10;
  return 1;
}

static APART int classify(const uint8_t *at) {
  if (*at == 'a') /* @classification */
    sink = 11;
  return verbose;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  if (size != 40) return 0;
  inlined(7);
  handlers[verbose](); /* @covered */
  if (verbose) /* @option */
    explain(sink);
  if (word(data) == 0x1badc0de)
    sink = 5; /* @solvable */
  if (word(data + 4) == 0x5ca1ab1e)
    abort(); /* @faults */
  if (word(data + 8) < 0x70000000) /* @first-look */
    second_look(word(data + 8));
  if (digest(data + 12) == 0x0123456789abcdef)
    sink = 6; /* @timeout */

  volatile int level = 1;
  if (data[20] & 1) /* @steering */
    level = 2;
  if (level == 3)
    sink = 7; /* @indirect */

  int negated = foreign_negate(data[24]); /* @foreign */
  if (negated == 1000)
    sink = 8; /* @lost */
  if (data[28] + foreign_negate(data[28]) == 5)
    sink = 9; /* @diverged */
  if (is_signed(data + 32))
    sink = 12; /* @signed */
  if (classify(data + 36) == 2)
    sink = 13; /* @after-call */
  return 0;
}
