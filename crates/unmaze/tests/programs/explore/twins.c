// Each function has one fault if FLAW is 1, on the line that names its kind, and none if FLAW is 0. CASE chooses the function.
#include <assert.h>
#include <limits.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

unsigned char __VERIFIER_nondet_uchar(void);
int __VERIFIER_nondet_int(void);
unsigned __VERIFIER_nondet_uint(void);
unsigned long __VERIFIER_nondet_ulong(void);
double __VERIFIER_nondet_double(void);
void klee_assume(uintptr_t);
#define BYTE __VERIFIER_nondet_uchar()
#define INT __VERIFIER_nondet_int()
#define UINT __VERIFIER_nondet_uint()
static volatile long sink;

static void case_heap_of_any_size(void) {
  unsigned size = UINT;
  char *block = malloc(size + 1ul);
  block[size + (size == 4000) * FLAW] = 1; // out-of-bounds
  assert(block[size] == 1);
  free(block);
}

static int first[4], second[4];
static void case_long_step_into_a_neighbour(void) {
  unsigned long distance = ((uintptr_t)second - (uintptr_t)first) / sizeof(int);
  sink = first[(BYTE == 7) * FLAW * distance]; // out-of-bounds
}

static void case_table_of_structures(void) {
  struct { char tag; long value; } table[5], copy;
  for (int at = 0; at < 5; at++) table[at].tag = at, table[at].value = 10 * at;
  unsigned from = BYTE % 5, to = BYTE % 5;
  copy = table[from];
  table[to] = copy;
  assert(table[to].value == 10 * (FLAW ? to : from)); // assertion
}

static void case_stores_of_mixed_sizes(void) {
  unsigned char bytes[8] = {0};
  unsigned at = BYTE % 7;
  uint16_t half = 0x0201;
  memcpy(bytes + at, &half, 2);
  uint64_t whole;
  memcpy(&whole, bytes, 8);
  assert(whole == (uint64_t)(0x0201 + (at == 5) * FLAW) << 8 * at); // assertion
}

static void case_many_stores_after_a_symbolic_one(void) {
  char marks[200] = {0};
  marks[BYTE % 200] = 1;
  for (int at = 0; at < 200 - FLAW; at++) marks[at] = 0;
  assert(marks[BYTE % 200] == 0); // assertion
}

static void case_large_table(void) {
  static unsigned char table[1 << 18];
  table[200001] = FLAW, table[5] = 2;
  assert(table[UINT % sizeof table] != 1); // assertion
}

static void case_null_among_pointers(void) {
  int value = 1, *pointers[3] = {&value, first, FLAW ? 0 : second};
  sink = *pointers[BYTE % 3]; // null-dereference
}

static void case_stale_after_realloc(void) {
  char *old = calloc(4, 1), *new = BYTE == 9 ? realloc(old, 64) : old;
  sink = (FLAW ? old : new)[3]; // use-after-free
  free(new);
}

static int *escape(int *given) {
  int local = 1, *pointers[] = {given, &local};
  return pointers[FLAW && BYTE == 3];
}
static void case_frame_that_has_gone(void) {
  sink = *escape(first); // use-after-return
}

static void case_scope_that_has_ended(void) {
  int *pointer = first;
  if (BYTE == 1) {
    int inner[2] = {1, 2};
    if (FLAW) pointer = inner;
  }
  sink = *pointer; // use-after-scope
}

static void case_freed_twice(void) {
  char *blocks[] = {malloc(1), malloc(1)};
  unsigned one = BYTE & 1, other = BYTE & 1;
  free(blocks[one]);
  free(blocks[FLAW ? other : !one]); // double-free
}

static void case_freed_in_the_middle(void) {
  char *block = malloc(32);
  free(block + 16 * FLAW * (BYTE == 200)); // invalid-free
}

static void case_ranges_that_overlap(void) {
  char bytes[16] = {0};
  size_t size = BYTE;
  if (size <= 4 + FLAW) memcpy(bytes + 4, bytes, size); // overlapping-copy
}

static void case_literal(void) {
  char *text = FLAW && BYTE == 1 ? "text" : (char *)first;
  *text = 0; // write-to-constant
}

static void case_remainder(void) {
  int divisor = INT;
  if (divisor > -FLAW) sink = 7 % divisor; // division-by-zero
}

static void case_midpoint(void) {
  int low = INT, high = INT;
  if (0 <= low && low <= high) sink = FLAW ? (low + high) / 2 : low + (high - low) / 2; // signed-overflow
}

static void case_lowest_by_minus_one(void) {
  int a = INT, b = INT;
  if (b != 0 && (FLAW || a != INT_MIN)) sink = a / b; // signed-overflow
}

static void case_shift(void) {
  unsigned count = BYTE;
  if (count < 32 + FLAW) sink = 1u << count; // over-wide-shift
}

static void case_variable_set_on_one_side(void) {
  int value;
  if (BYTE != 4 || !FLAW) value = 1;
  if (value) sink = 1; // uninitialised-use
}

static void case_bit_fields(void) {
  struct { unsigned set : 3, unset : 2; } fields, copy;
  fields.set = BYTE;
  copy = fields;
  if (FLAW ? copy.unset : copy.set) sink = 1; // uninitialised-use
}

static void case_element_set_by_index(void) {
  char bytes[8];
  unsigned written = BYTE % 8, read = BYTE % 8;
  bytes[written] = 1;
  if ((FLAW || read == written) && bytes[read]) sink = 1; // uninitialised-use
}

static jmp_buf landing;
static void leap(int depth, int value) {
  depth ? leap(depth - 1, value) : longjmp(landing, value);
}
static void case_long_jump(void) {
  volatile int value = BYTE;
  switch (setjmp(landing)) {
  case 0: leap(3, value);
  case 1: assert(value == 1 || (!FLAW && value == 0)); // assertion
  }
}

struct mixed { long number; double real; };
static double total(int count, ...) {
  va_list list;
  va_start(list, count);
  double sum = 0;
  while (count--) {
    struct mixed item = va_arg(list, struct mixed);
    sum += item.number + item.real;
  }
  va_end(list);
  return sum;
}
static void case_variadic_structures(void) {
  struct mixed one = {BYTE, 0.5};
  assert(total(2, one, one) != 401 + !FLAW); // assertion
}

typedef unsigned char lanes __attribute__((vector_size(4)));
static void case_vectors(void) {
  lanes vector = {BYTE, 2, 3, 4}, doubled = vector + vector;
  assert(doubled[BYTE % 4] != 201 - FLAW); // assertion
}

static void case_wide_integers(void) {
  unsigned __int128 sum = (unsigned __int128)__VERIFIER_nondet_ulong() + 1;
  assert(sum >> (65 - FLAW) == 0); // assertion
}

static void case_not_a_number(void) {
  double real = __VERIFIER_nondet_double();
  if (FLAW || real == real) assert(real < 1 || real >= 1); // assertion
}

static void case_array_of_any_length(void) {
  unsigned length = BYTE % 20 + 1;
  int array[length];
  for (unsigned at = 0; at < length + (length == 17) * FLAW; at++) array[at] = 0; // out-of-bounds
}

int main(void) { CASE(); }
