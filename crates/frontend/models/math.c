// The functions of libm that are exact, and so can be written with the executor's own operations.
#include "reals.h"
#include <fenv.h>
#include <float.h>
#include <limits.h>
#include <math.h>

INLINE bool is_finite(double x) { return __builtin_fabs(x) < INFINITY; }
INLINE bool is_ordinary(double x) { return is_finite(x) & (x != 0); }
INLINE double power_of_two(int64_t exponent) { return double_of((uint64_t)(exponent + 1023) << 52); }

/// An ordinary result that overflowed, or vanished.
INLINE double in_range(double result, double argument) {
  set_errno_if(is_ordinary(argument) & !is_ordinary(result), ERANGE);
  return result;
}

double ldexp(double x, int exponent) {
  if (is_between(exponent, -1022, 1023)) return in_range(x * power_of_two(exponent), x);
  if (!is_finite(x)) return x + x;
  // Two multiplications could round twice.
  struct real real = decode_real(DOUBLE_FORMAT, __unmaze_fix(double_bits(x)));
  real.exponent += (int)__unmaze_fix(pick(exponent < -4096, -4096, pick(exponent > 4096, 4096, exponent)));
  return in_range(double_of(encode_real(DOUBLE_FORMAT, real, &(bool){0})), x);
}

float ldexpf(float x, int exponent) {
  return in_range((float)(x * power_of_two(pick(exponent < -400, -400, pick(exponent > 400, 400, exponent)))), x);
}
EXPORT(scalbn, ldexp);
EXPORT(scalbnf, ldexpf);

double frexp(double x, int *exponent) {
  bool is_subnormal = __builtin_fabs(x) < DBL_MIN;
  uint64_t bits = double_bits(pick_real(is_subnormal, x * 0x1p64, x)), field = 0x7fful << 52;
  *exponent = pick(is_ordinary(x), ((bits & field) >> 52) - pick(is_subnormal, 1022 + 64, 1022), 0);
  return pick_real(is_ordinary(x), double_of((bits & ~field) | 1022ul << 52), x + x);
}

float frexpf(float x, int *exponent) { return frexp(x, exponent); }

int ilogb(double x) {
  int exponent;
  frexp(x, &exponent);
  set_errno_if(!is_ordinary(x), EDOM);
  return pick(is_ordinary(x), exponent - 1, pick(__builtin_fabs(x) == INFINITY, INT_MAX, INT_MIN));
}

double logb(double x) {
  int exponent;
  frexp(x, &exponent);
  return pick_real(is_ordinary(x), exponent - 1, pick_real(x == 0, -INFINITY, x * x));
}

int ilogbf(float x) { return ilogb(x); }
float logbf(float x) { return logb(x); }

/// What does not fit gives the lowest value, as the instruction does.
INLINE long to_long(double x) { return pick(__builtin_fabs(x) < 0x1p63, (long)x, LONG_MIN); }

double copysign(double x, double sign) { return __builtin_copysign(x, sign); }
float copysignf(float x, float sign) { return __builtin_copysignf(x, sign); }

/// Defines what is written the same way for both types.
#define FOR_TYPE(Real, f, Bits, to_bits, of_bits, SMALLEST_NORMAL)                                                     \
  Real modf##f(Real x, Real *whole) {                                                                                  \
    *whole = trunc##f(x);                                                                                              \
    return copysign##f(pick_real(x == *whole, 0, x - *whole), x);                                                      \
  }                                                                                                                    \
  Real fmin##f(Real x, Real y) { return pick_real((x < y) | (y != y), x, y); }                                         \
  Real fmax##f(Real x, Real y) { return pick_real((x > y) | (y != y), x, y); }                                         \
  Real fdim##f(Real x, Real y) { return pick_real(x <= y, 0, x - y); }                                                 \
  long lround##f(Real x) { return to_long(round##f(x)); }                                                              \
  long lrint##f(Real x) { return to_long(rint##f(x)); }                                                                \
  EXPORT(llround##f, lround##f);                                                                                       \
  EXPORT(llrint##f, lrint##f);                                                                                         \
  Real nextafter##f(Real x, Real y) {                                                                                  \
    Bits stepped = pick(x == 0, to_bits(copysign##f(0, y)) + 1, to_bits(x) + pick((x < y) == (x > 0), 1, -1));         \
    return pick_real((x != x) | (y != y), x + y, pick_real(x == y, y, of_bits(stepped)));                              \
  }                                                                                                                    \
  Real nan##f(const char *payload) {                                                                                   \
    if (*payload) __unmaze_unsupported("nan with a payload");                                                          \
    return NAN;                                                                                                        \
  }                                                                                                                    \
  void sincos##f(Real x, Real *sine, Real *cosine) { *sine = sin##f(x), *cosine = cos##f(x); }                         \
  int __fpclassify##f(Real x) {                                                                                        \
    int if_finite = pick(x == 0, FP_ZERO, pick(__builtin_fabs(x) < SMALLEST_NORMAL, FP_SUBNORMAL, FP_NORMAL));         \
    return pick(is_finite(x), if_finite, pick(x != x, FP_NAN, FP_INFINITE));                                           \
  }                                                                                                                    \
  int __isnan##f(Real x) { return x != x; }                                                                            \
  int __isinf##f(Real x) { return (x == INFINITY) - (x == -INFINITY); }                                                \
  int __finite##f(Real x) { return is_finite(x); }                                                                     \
  EXPORT(isnan##f, __isnan##f);                                                                                        \
  EXPORT(isinf##f, __isinf##f);                                                                                        \
  EXPORT(finite##f, __finite##f);

FOR_TYPE(double, , uint64_t, double_bits, double_of, DBL_MIN)
FOR_TYPE(float, f, uint32_t, float_bits, float_of, FLT_MIN)

/// `__builtin_powi`, by repeated squaring.
#define INTEGER_POWER(name, Real)                                                                                      \
  Real name(Real base, int exponent) {                                                                                 \
    Real result = 1;                                                                                                   \
    exponent = __unmaze_each(exponent);                                                                                \
    for (int rest = exponent; rest; rest /= 2, base *= base)                                                           \
      if (rest & 1) result *= base;                                                                                    \
    return exponent < 0 ? 1 / result : result;                                                                         \
  }

INTEGER_POWER(__powisf2, float)
INTEGER_POWER(__powidf2, double)
INTEGER_POWER(__powixf2, long double)

int fegetround(void) { return FE_TONEAREST; }

int fesetround(int mode) {
  if (mode != FE_TONEAREST) __unmaze_unsupported("rounding other than to nearest");
  return 0;
}
