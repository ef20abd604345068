// Constructs that are easy to break when a function is copied and instrumented. usage: corners INPUT OUTPUT
#include <complex.h>
#include <math.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <ucontext.h>
#include <unistd.h>

#define APART __attribute__((noinline))
#define SHOW(value) printf("%s = %llx\n", #value, (unsigned long long)(value))

static uint8_t in[64];

APART static int interpret(const uint8_t *code) {
  static const void *const labels[] = {&&add, &&shift, &&flip};
  static const int distances[] = {&&add - &&add, &&shift - &&add, &&flip - &&add};
  int total = 0, left = 16;
next:
  if (!left--) return total;
  if (left & 1) goto *labels[*code++ % 3];
  goto *(&&add + distances[*code++ % 3]);
add: total += *code; goto next;
shift: total <<= 1; goto next;
flip: total ^= 0x55; goto next;
}

APART static int jumps_in_assembly(int x) {
  int doubled;
  asm goto("lea (%1,%1), %0; test $1, %1; jnz %l2" : "=&r"(doubled) : "r"(x) : "cc" : odd);
  return doubled;
odd:
  return doubled + 1;
}

APART static int names_a_label(int x) {
  asm volatile("corners_label: add $3, %0" : "+r"(x));
  return x;
}

__attribute__((naked)) static int bare(int x) { asm("lea 1(%rdi), %eax; ret"); }

struct Large { uint64_t words[5]; };
struct Mixed { float ratio; char tag; double weight; };

APART static struct Large rotate(struct Large large, int by) {
  large.words[0] += large.words[by % 5];
  return large;
}

APART static uint64_t gather(struct Large first, int count, ...) {
  va_list list;
  va_start(list, count);
  uint64_t total = first.words[1] + first.words[4];
  while (count--) {
    total = total * 31 + va_arg(list, int);
    total += (uint64_t)va_arg(list, double);
    total += va_arg(list, struct Large).words[3];
    total += va_arg(list, struct Mixed).tag;
    total += (uint64_t)va_arg(list, long double);
    total += va_arg(list, unsigned __int128) >> 60;
  }
  va_end(list);
  return total;
}

APART static unsigned odd_step(unsigned left, unsigned total);
APART static unsigned even_step(unsigned left, unsigned total) {
  if (!left) return total;
  __attribute__((musttail)) return odd_step(left - 1, total);
}
APART static unsigned odd_step(unsigned left, unsigned total) {
  __attribute__((musttail)) return even_step(left, total);
}

APART __attribute__((ms_abi)) static int windows(int a, double b, int c, int d, int e) { return a + (int)b * c - d * e; }
APART __attribute__((preserve_most)) static int careful(int a) { return a > 100 ? a - 7 : a * 3; }
APART __attribute__((preserve_all)) static void very_careful(uint8_t *a) { *a += *a > 100; }
APART __attribute__((preserve_none)) static int careless(int a, int b) { return a > b ? a - b : a * b; }
APART __attribute__((vectorcall)) static float in_vectors(float a, int b) { return a * b; }

static int chosen(int x) { return x * 5 > 300; }
static int (*choose(void))(int) { return getpid ? chosen : NULL; }
int indirect(int) __attribute__((ifunc("choose")));
__attribute__((target_clones("avx2", "default"))) int cloned(int x) { return x > 7 ? x * x : 1; }
__attribute__((weak)) int replaceable(int x) { return x / 3; }
int other_name(int) __attribute__((alias("replaceable")));
APART __attribute__((section("corners_code"))) int placed(int x) { return x > 9 ? x - 9 : x; }

static jmp_buf landing;
APART static void leap(int value) { longjmp(landing, value); }
APART static int jumps_far(int x) {
  volatile int kept = x;
  switch (setjmp(landing)) {
  case 0: kept += 2, leap(x % 3);
  case 1: return kept;
  default: return -kept;
  }
}

static void *buffer[5];
APART static void leap_builtin(void) { __builtin_longjmp(buffer, 1); }
APART static int jumps_builtin(int x) {
  if (!__builtin_setjmp(buffer)) leap_builtin();
  return x + 1;
}

APART static int variable_frame(int count) {
  int total = 0;
  for (int round = 1; round < 3; round++) {
    uint8_t slots[count % 9 + round];
    memcpy(slots, in, sizeof slots);
    total += slots[sizeof slots - 1];
  }
  _Alignas(64) volatile uint8_t aligned = count;
  return total + aligned + (uintptr_t)&aligned % 64;
}

static volatile int signalled;
static void on_signal(int number) { signalled = number + in[3]; }
static int ascending(const void *a, const void *b) { return *(uint8_t *)a - *(uint8_t *)b; }

static _Thread_local int own;
static atomic_int shared;
static void *work(void *byte) {
  own += *(uint8_t *)byte;
  atomic_fetch_add(&shared, own);
  return NULL;
}

static ucontext_t outer, inner;
static int resumed;
static void coroutine(void) {
  int kept = in[5] * 3;
  swapcontext(&inner, &outer);
  resumed = kept;
}

APART static int switches_stacks(void) {
  static char stack[1 << 18];
  getcontext(&inner);
  inner.uc_stack = (stack_t){.ss_sp = stack, .ss_size = sizeof stack};
  inner.uc_link = &outer;
  makecontext(&inner, coroutine, 0);
  swapcontext(&outer, &inner);
  swapcontext(&outer, &inner);
  return resumed;
}

APART static int child_status(int x) {
  int status;
  pid_t child = vfork();
  if (!child) _exit(x & 63);
  waitpid(child, &status, 0);
  return WEXITSTATUS(status);
}

typedef uint8_t Bytes __attribute__((vector_size(16)));
typedef _Bool Flags __attribute__((ext_vector_type(8)));
APART static uint64_t lanes(void) {
  Bytes a, b;
  Flags flags;
  memcpy(&a, in, 16), memcpy(&b, in + 16, 16), memcpy(&flags, in + 32, 1);
  a = __builtin_elementwise_add_sat(a, __builtin_shufflevector(a, b, 0, 17, 2, 19, 4, 21, 6, 23, 8, 9, 10, 11, 1, 1, 1, 1));
  a[in[0] % 16] = b[in[1] % 16];
  return __builtin_reduce_add(a & (Bytes)(a > b)) + flags[3];
}

APART static uint64_t widths(void) {
  unsigned _BitInt(200) wide = 0;
  for (int i = 0; i < 24; i++) wide = wide << 8 | in[i];
  struct __attribute__((packed)) { signed low : 3; unsigned long long high : 57; } fields = {in[2], wide >> 9};
  __int128 product = (__int128)(int64_t)wide * -(int64_t)in[7];
  return (uint64_t)(wide * wide / (wide >> 70 | 1) >> 33) + fields.low + fields.high + (uint64_t)(product / 1000003 >> 5);
}

APART static uint64_t floats(void) {
  double complex z = (in[0] + in[1] * I) / (in[2] + 1.0 + in[3] * I);
  __float128 quad = in[4];
  return (uint64_t)(fabs(creal(z)) * 1000) + (uint64_t)(sqrtl(in[5]) * 1e9L) + (uint64_t)(quad * quad / 7) +
         (uint64_t)((_Float16)in[6] / 3) + (uint64_t)(cbrt(in[7]) * 1e15) + (uint64_t)fmod(in[8] * 1e9, 97.3);
}

static int constructed;
__attribute__((constructor(101))) static void early(void) { constructed += 2; }
__attribute__((destructor)) static void late(void) { SHOW(constructed + in[9]); }

int main(int argc, char **argv) {
  if (argc < 3 || !fread(in, sizeof in, 1, fopen(argv[1], "rb")) || !freopen(argv[2], "w", stdout)) return 1;
  struct Large large;
  memcpy(&large, in, sizeof large);
  struct Mixed mixed = {in[0], in[1], in[2]};
  unsigned __int128 wide = (unsigned __int128)large.words[0] << 40;

  SHOW(interpret(in));
  SHOW(jumps_in_assembly(in[0]) + jumps_in_assembly(in[0] + 1) + names_a_label(in[1]) + bare(in[2]));
  SHOW(rotate(large, in[3]).words[0] ^ large.words[0]);
  SHOW(gather(large, 2, in[0], in[1] * 1.5, large, mixed, in[2] * 1.0L, wide, in[3], 2.0, large, mixed, 3.0L, wide));
  SHOW(even_step(300000, in[4]));
  very_careful(&in[10]);
  SHOW(windows(in[0], in[1], in[2], in[3], in[4]) + careful(in[5]) + careless(in[6], in[7]) + in_vectors(in[8], in[10]));
  SHOW(indirect(in[0]) + cloned(in[1]) + other_name(in[2]) + placed(in[3]));
  SHOW(jumps_far(in[0]) + jumps_builtin(in[1]));
  SHOW(variable_frame(in[0]));
  SHOW(switches_stacks());
  SHOW(child_status(in[2]));
  SHOW(lanes());
  SHOW(widths());
  SHOW(floats());

  signal(SIGUSR1, on_signal);
  raise(SIGUSR1);
  pthread_t threads[2];
  for (int i = 0; i < 2; i++) pthread_create(&threads[i], NULL, work, &in[i]);
  for (int i = 0; i < 2; i++) pthread_join(threads[i], NULL);
  qsort(in, 8, 1, ascending);
  SHOW(signalled + shared + own + in[2]);
  return 0;
}
