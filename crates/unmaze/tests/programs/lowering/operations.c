// Prints a digest of each group of operations on awkward values. `explore` must compute the same as the processor.
#include <immintrin.h>
#include <math.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>

#define OPAQUE __attribute__((noinline))
#define EACH(index, table) for (size_t index = 0; index < sizeof table / sizeof *table; index++)

static volatile uint64_t integers[] = {0, 1, 7, 64, 0x80, 0x7fffffff, 0x80000000, -1, 1ull << 63, 0x123456789abcdef0};
static volatile double reals[] = {0, -0.0, 1e-310, 1e-40, -2.5, 3.5, 3e9, -3e9, 1e19, 1e300, INFINITY, -INFINITY, NAN};
static uint64_t digest;

OPAQUE static void mix(uint64_t value) { digest = (digest ^ value ^ digest >> 29) * 0x9e3779b97f4a7c15; }

OPAQUE static void mix_real(double value) {
  uint64_t bits;
  memcpy(&bits, &value, sizeof bits);
  mix(value == value ? bits : 1);
}

OPAQUE static void mix_vector(__m128i value) { mix(value[0]), mix(value[1]); }

#define ON_INTEGERS(type, x, y)                                                                                \
  {                                                                                                            \
    type a = x, b = y, out;                                                                                    \
    mix(__builtin_add_overflow(a, b, &out)), mix(out), mix(__builtin_sub_overflow(a, b, &out)), mix(out);      \
    mix(__builtin_mul_overflow(a, b, &out)), mix(out), mix((a > b) - (a < b));                                 \
    mix(__builtin_elementwise_add_sat(a, b)), mix(__builtin_elementwise_sub_sat(a, b));                        \
    mix(__builtin_elementwise_min(a, b)), mix(__builtin_elementwise_max(a, b));                                \
  }

OPAQUE static void integer(uint64_t x, uint64_t y) {
  ON_INTEGERS(int32_t, x, y) ON_INTEGERS(uint32_t, x, y) ON_INTEGERS(int64_t, x, y) ON_INTEGERS(uint64_t, x, y)
  ON_INTEGERS(_BitInt(37), x, y) ON_INTEGERS(__int128, (unsigned __int128)x << 64 | y, (int64_t)y)
  mix(__builtin_rotateleft32(x, y)), mix(__builtin_rotateright64(x, y)), mix(__builtin_rotateleft8(x, 11));
  mix(x << 9 | y >> 55), mix(__builtin_bswap64(x)), mix(__builtin_bswap16(y)), mix(__builtin_bitreverse32(x));
  mix(__builtin_popcountll(x)), mix(__builtin_clzll(x | 1)), mix(__builtin_ctzg(x, 99)), mix(__builtin_abs((int16_t)x));
  mix_real((float)x), mix_real((double)(int64_t)y), mix_real((int8_t)x), mix_real((unsigned __int128)x * y);
}

OPAQUE static void real(double a, double b) {
  mix(a < b), mix(!(a <= b)), mix(a != b), mix(__builtin_islessgreater(a, b)), mix(__builtin_isunordered(a, b));
  mix_real(a * 2 + b), mix_real(-a), mix_real(__builtin_fabs(a)), mix_real(__builtin_copysign(a, b)), mix_real((float)a / (float)b);
  mix_real(__builtin_fmin(a, b) + 1), mix_real(__builtin_fmax(a, b) + 1), mix_real(__builtin_elementwise_minimum(a, b));
  mix_real(__builtin_floor(a)), mix_real(__builtin_round(a)), mix_real(__builtin_rint(a));
  if (a > -1 && a < 1.8e19) mix((uint64_t)a), mix((uint64_t)(float)a), mix((unsigned __int128)a);
  if (a > -4e9 && a < 4e9) mix((int64_t)a), mix((uint32_t)__builtin_fabs(a));
#define CLASS(bit) mix(__builtin_isfpclass(a, 1 << bit)), mix(__builtin_isfpclass((float)a, 1 << bit));
  CLASS(1) CLASS(2) CLASS(3) CLASS(4) CLASS(5) CLASS(6) CLASS(7) CLASS(8) CLASS(9)
}

OPAQUE static void extended(double x, double y) {
  long double a = x, b = y;
  mix_real(a * b - a), mix_real(a / b + 1), mix(a < b), mix(a >= b), mix(a == b), mix(isnormal(a)), mix(!isinf(b));
  if (a > -4e9 && a < 4e9) mix((int64_t)a), mix_real((long double)(int64_t)a / 3);
}

OPAQUE static void vector(uint64_t x, uint64_t y) {
  __m128i a = _mm_set_epi64x(x * 0x0101010101010181, y), b = _mm_set_epi64x(~y, x ^ 0x80ff7f00ff017f80);
  mix_vector(_mm_add_epi8(a, b)), mix_vector(_mm_subs_epi16(a, b)), mix_vector(_mm_unpacklo_epi16(a, b));
  mix_vector(_mm_packs_epi32(a, b)), mix_vector(_mm_packus_epi16(a, b)), mix_vector(_mm_avg_epu8(a, b));
  mix_vector(_mm_mulhi_epi16(a, b)), mix_vector(_mm_mulhi_epu16(a, b)), mix_vector(_mm_madd_epi16(a, b));
  mix_vector(_mm_sad_epu8(a, b)), mix_vector(_mm_srai_epi16(a, y & 31)), mix_vector(_mm_sll_epi32(b, a));
  mix_vector(_mm_srli_epi64(a, 3)), mix_vector(_mm_cvtps_epi32(_mm_cvtepi32_ps(a) / 4)), mix(_mm_movemask_epi8(_mm_cmpgt_epi8(a, b)));
  __v16qu bytes = (__v16qu)a;
  bytes[x & 15] = bytes[y & 15] + 1;
  mix(__builtin_reduce_add(bytes)), mix(__builtin_reduce_max(bytes)), mix_vector((__m128i)bytes);
}

#ifdef __AVX2__
OPAQUE static void mix_wide(__m256i value) { mix(value[0]), mix(value[1]), mix(value[2]), mix(value[3]); }

OPAQUE static void extension(uint64_t x, uint64_t y) {
  __m256i a = _mm256_set_epi64x(x * 0x0101010101010181, y, ~x, 0x7f7f80807f7f8080), b = _mm256_set_epi64x(~y, x ^ 0x80ff7f00ff017f80, x, y * 0x0f0f);
  mix_wide(_mm256_shuffle_epi8(a, b)), mix_wide(_mm256_maddubs_epi16(a, b)), mix_wide(_mm256_mulhrs_epi16(a, b));
  mix_wide(_mm256_hsub_epi32(a, b)), mix_wide(_mm256_sign_epi8(a, b)), mix_wide(_mm256_blendv_epi8(a, b, a + b));
  mix_wide(_mm256_permutevar8x32_epi32(a, b)), mix_wide(_mm256_packs_epi16(a, b)), mix_wide(_mm256_srav_epi32(a, b));
  mix(_mm_testz_si128((__m128i){x, 1}, (__m128i){y, 2})), mix(_mm_testc_si128((__m128i){x, 3}, (__m128i){y, 2}));
  mix_vector((__m128i)_mm_max_ss(_mm_set1_ps(x), _mm_min_ps(_mm_set1_ps(y), _mm_set1_ps(99))));
  unsigned long long out;
  mix(_addcarry_u64(x, x, y, &out)), mix(out), mix(_subborrow_u64(y, x, y, &out)), mix(out);
  mix(_bzhi_u64(x, y)), mix(_bextr_u32(x, y, x)), mix(_pext_u64(x, y)), mix(_pdep_u32(x, y)), mix(_mm_crc32_u64(x, y)), mix(_mm_crc32_u8(x, y));
}
#endif

OPAQUE static void assembly(uint64_t x, uint64_t y) {
  uint64_t sum[2] = {x, y}, *at = sum, low, high, mask;
  uint32_t word = x;
  _Bool is_less;
  __asm__("movq (%%rsi), %%rax; mulq %3; addq %3, %%rax; adcq $0, %%rdx; addq %%rax, 8(%%rsi); adcq $-1, %%rdx; leaq 8(%2), %2"
          : "=&a"(low), "=&d"(high), "+S"(at) : "r"(y) : "memory");
  mix(low), mix(high), mix(*at);
  __asm__("mov %1, %0; neg %0; or %1, %0; sar $63, %0; not %k0" : "=&r"(mask) : "r"(x ^ y));
  __asm__("roll %%cl, %0; bswap %0; shlb %%cl, %b0; xorw $0x180, %w0; imul %k1, %0" : "+r"(word) : "c"(y));
  mix(mask), mix(word);
  __asm__("cmp %3, %0; cmovbe %3, %0; sbb %1, %1; sub %3, %1" : "+&r"(x), "=&r"(mask), "=@ccl"(is_less) : "r"(y));
  __asm__("incq %0; setz %b1" : "+m"(sum[0]), "+r"(y));
  mix(x), mix(mask), mix(is_less), mix(sum[0]), mix(y);
}

struct large { uint64_t words[3]; };
struct pair { double real; int whole; };

OPAQUE static long changed(struct large own) { return own.words[1] += 5; }

OPAQUE static void variadic(int count, ...) {
  va_list list, again;
  va_start(list, count);
  va_copy(again, list);
  mix(va_arg(list, int)), mix_real(va_arg(list, long double)), mix(va_arg(list, struct large).words[2]);
  mix(va_arg(list, struct pair).whole), mix_real(va_arg(list, double)), mix(va_arg(list, __int128) >> 64), mix(va_arg(again, int));
}

static jmp_buf back;
OPAQUE static void leave(int value) { longjmp(back, value | 1); }

OPAQUE static void control(uint64_t x, uint64_t y) {
  struct large large = {{1, x >> 1, y}};
  mix(changed(large)), mix(large.words[1]);
  variadic(0, (int)x, (long double)y, large, (struct pair){1, y}, 0.5, (__int128)x << 63);
  for (int turn = y % 5; turn > 0; turn--) {
    uint64_t first = x;
    x = y, y = first, mix(x - 2 * y);
  }
  static void *const labels[] = {&&even, &&odd};
  goto *labels[x & 1];
odd:
  mix(3);
even:
  switch ((unsigned __int128)x << 64 | y) {
  case 7: case 64: mix(4); break;
  case (unsigned __int128)1 << 64: mix(5); break;
  }
  volatile int rounds = 0;
  if (!setjmp(back)) rounds = 1, leave(x);
  int sized[1 + x % 3];
  sized[x % 3] = rounds, mix(sized[x % 3]), mix(sizeof sized);
}

#define GROUP(name, table)                                \
  EACH(a, table) EACH(b, table) name(table[a], table[b]); \
  REPORT(name, digest), digest = 0;

// The native build prints the definitions with which the explored one checks itself.
#ifdef CHECKED
#include <assert.h>
#define REPORT(name, value) assert(value == (DIGEST_##name))
#else
#define REPORT(name, value) printf("-DDIGEST_" #name "=%luu\n", value)
#endif

int main(void) {
  GROUP(integer, integers)
  GROUP(real, reals)
  GROUP(vector, integers)
#ifdef __AVX2__
  GROUP(extension, integers)
#endif
  GROUP(assembly, integers)
  GROUP(control, integers)
  GROUP(extended, reals)
}
