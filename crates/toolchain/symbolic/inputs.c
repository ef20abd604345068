// Native forms of the functions of KLEE and SV-COMP. They take the objects of the test that KTEST_FILE names, in order,
// and without one the bytes of standard input. Each is weak, as programs define some of them themselves.
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define OFFERED __attribute__((weak))

_Noreturn void __assert_fail(const char *, const char *, unsigned, const char *);

static FILE *test;
static uint32_t objects_left;
static int has_started;

static _Noreturn void refuse(const char *why) {
  fprintf(stderr, "unmaze: the test does not fit this program: %s\n", why);
  _Exit(MISFIT_STATUS);
}

static void take(void *into, size_t size) {
  if (fread(into, 1, size, test) != size) refuse("it is cut short");
}

static uint32_t number(void) {
  uint32_t big_endian;
  take(&big_endian, sizeof big_endian);
  return __builtin_bswap32(big_endian);
}

static void skip(long bytes) { fseek(test, bytes, SEEK_CUR); }

static void start(void) {
  const char *path = getenv("KTEST_FILE");
  char magic[5];
  has_started = 1;
  if (!path || !*path) return;
  if (!(test = fopen(path, "rbe"))) refuse("KTEST_FILE cannot be opened");
  take(magic, sizeof magic);
  if (memcmp(magic, "KTEST", sizeof magic) && memcmp(magic, "BOUT\n", sizeof magic)) refuse("it is no .ktest file");
  uint32_t version = number();
  for (uint32_t arguments = number(); arguments > 0; arguments--) skip(number());
  if (version > 1) skip(8);
  objects_left = number();
}

// By this name `explore` knows this unit, and leaves it out.
OFFERED void MARKER(void *address, size_t size) {
  if (!has_started) start();
  if (!test) {
    size_t got = fread(address, 1, size, stdin);
    memset((char *)address + got, 0, size - got);
    return;
  }
  flockfile(test);
  if (objects_left-- == 0) refuse("it has too few objects");
  skip(number());
  if (number() != size) refuse("an object has another size");
  take(address, size);
  funlockfile(test);
}

static void assume(int holds) {
  if (holds) return;
  if (test) refuse("an assumption is false");
  _Exit(0);
}

OFFERED void klee_make_symbolic(void *address, size_t size, const char *name) { MARKER(address, size); }
OFFERED void klee_assume(uintptr_t condition) { assume(condition != 0); }
OFFERED void __VERIFIER_assume(int condition) { assume(condition != 0); }

#define INPUT(type, name, ...)      \
  OFFERED type name(__VA_ARGS__) {  \
    type value;                     \
    MARKER(&value, sizeof value);   \
    return value;                   \
  }
#define NONDET(type, suffix) INPUT(type, __VERIFIER_nondet_##suffix, void)

INPUT(int, klee_int, const char *name)
NONDET(char, char)
NONDET(unsigned char, uchar)
NONDET(short, short)
NONDET(unsigned short, ushort)
NONDET(int, int)
NONDET(unsigned, uint)
NONDET(unsigned, unsigned)
NONDET(long, long)
NONDET(unsigned long, ulong)
NONDET(long long, longlong)
NONDET(unsigned long long, ulonglong)
NONDET(__int128, int128)
NONDET(unsigned __int128, uint128)
NONDET(float, float)
NONDET(double, double)
NONDET(size_t, size_t)
NONDET(int64_t, loff_t)
NONDET(uint64_t, sector_t)
NONDET(unsigned long, pthread_t)
NONDET(uint8_t, u8)
NONDET(uint16_t, u16)
NONDET(uint32_t, u32)
NONDET(uint64_t, u64)
NONDET(char *, pchar)
NONDET(void *, pointer)

OFFERED _Bool __VERIFIER_nondet_bool(void) {
  unsigned char byte;
  MARKER(&byte, 1);
  return byte & 1;
}

OFFERED _Bool __VERIFIER_nondet__Bool(void) { return __VERIFIER_nondet_bool(); }
OFFERED void __VERIFIER_nondet_memory(void *address, size_t size) { MARKER(address, size); }

// A value in the range stays as it is. A fuzzer's others are brought into it.
OFFERED int klee_range(int start, int end, const char *name) {
  assume(start < end);
  unsigned value;
  MARKER(&value, sizeof value);
  return start + (value - start) % ((unsigned)end - start);
}

OFFERED uintptr_t klee_choose(uintptr_t count) {
  uintptr_t value;
  assume(count > 0);
  MARKER(&value, sizeof value);
  return value % count;
}

OFFERED void reach_error(void) { __assert_fail("0", "reach_error", 0, 0); }
OFFERED void __VERIFIER_error(void) { __assert_fail("0", "__VERIFIER_error", 0, 0); }
OFFERED void __VERIFIER_assert(int condition) {
  if (!condition) __assert_fail("condition", "__VERIFIER_assert", 0, 0);
}
OFFERED void klee_report_error(const char *file, int line, const char *message, const char *suffix) {
  __assert_fail(message, file, line, 0);
}
OFFERED void klee_abort(void) { abort(); }
OFFERED void klee_silent_exit(int status) { _Exit(status); }

OFFERED unsigned klee_is_symbolic(uintptr_t value) { return 0; }
OFFERED unsigned klee_is_replay(void) { return 1; }

#define SAME(type, suffix) OFFERED type klee_get_value##suffix(type value) { return value; }
SAME(int32_t, _i32)
SAME(int64_t, _i64)
SAME(long, l)
SAME(long long, ll)
SAME(float, f)
SAME(double, d)

OFFERED void klee_warning(const char *message) { fprintf(stderr, "%s\n", message); }
OFFERED void klee_warning_once(const char *message) { fprintf(stderr, "%s\n", message); }
OFFERED void klee_print_expr(const char *message, ...) {}
OFFERED void klee_print_range(const char *name, int value) {}
OFFERED void klee_stack_trace(void) {}
OFFERED void klee_prefer_cex(void *object, uintptr_t condition) {}
OFFERED void klee_check_memory_access(const void *address, size_t size) {}
OFFERED void klee_open_merge(void) {}
OFFERED void klee_close_merge(void) {}
OFFERED void __VERIFIER_atomic_begin(void) {}
OFFERED void __VERIFIER_atomic_end(void) {}
