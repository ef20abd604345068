// Arithmetic on `long double` and conversions of `_Float16`, which lowered code calls for. Symbolic operands are fixed.
#include "reals.h"

#define HALF_FORMAT ((struct format){11, 5})
/// What x87 gives for an invalid operation.
#define INVALID ((struct real){NOT_A_NUMBER, .is_negative = true})

static struct real unpack(long double x) { return decode_real(LONG_DOUBLE_FORMAT, fix_wide(long_double_bits(x))); }
static long double pack(struct real real) { return long_double_of(encode_real(LONG_DOUBLE_FORMAT, real, &(bool){0})); }
static bool is_zero(struct real real) { return real.class == FINITE && !real.mantissa; }

/// The same finite number, with a mantissa of that many bits unless it is zero.
static struct real widen(struct real real, int bits) {
  int shift = real.mantissa ? bits - bit_length(real.mantissa) : 0;
  real.mantissa <<= shift, real.exponent -= shift;
  return real;
}

static struct real add(struct real a, struct real b) {
  if (a.class == NOT_A_NUMBER || b.class == NOT_A_NUMBER) return a.class == NOT_A_NUMBER ? a : b;
  if (a.class == INFINITE) return b.class == INFINITE && a.is_negative != b.is_negative ? INVALID : a;
  if (is_zero(b)) return a.is_negative &= !is_zero(a) || b.is_negative, a;
  if (b.class == INFINITE || is_zero(a)) return b;
  a = widen(a, 126), b = widen(b, 126);
  bool is_first_larger = a.exponent != b.exponent ? a.exponent > b.exponent : a.mantissa >= b.mantissa;
  struct real sum = is_first_larger ? a : b, smaller = is_first_larger ? b : a;
  int shift = least(sum.exponent - smaller.exponent, 127);
  wide aligned = smaller.mantissa >> shift;
  aligned |= aligned << shift != smaller.mantissa;
  sum.mantissa += a.is_negative == b.is_negative ? aligned : -aligned;
  sum.is_negative &= sum.mantissa != 0;
  return sum;
}

static struct real negate(struct real real) { return real.is_negative ^= real.class != NOT_A_NUMBER, real; }

long double __addxf3(long double x, long double y) { return pack(add(unpack(x), unpack(y))); }
long double __subxf3(long double x, long double y) { return pack(add(unpack(x), negate(unpack(y)))); }

long double __mulxf3(long double x, long double y) {
  struct real a = unpack(x), b = unpack(y), product = {.is_negative = a.is_negative != b.is_negative};
  if (a.class == NOT_A_NUMBER || b.class == NOT_A_NUMBER) return pack(add(a, b));
  if (a.class == INFINITE || b.class == INFINITE) product.class = INFINITE;
  if (product.class == INFINITE && (is_zero(a) || is_zero(b))) return pack(INVALID);
  product.exponent = a.exponent + b.exponent, product.mantissa = a.mantissa * b.mantissa;
  return pack(product);
}

long double __divxf3(long double x, long double y) {
  struct real a = unpack(x), b = unpack(y), quotient = {.is_negative = a.is_negative != b.is_negative};
  if (a.class == NOT_A_NUMBER || b.class == NOT_A_NUMBER) return pack(add(a, b));
  if ((a.class == INFINITE && b.class == INFINITE) || (is_zero(a) && is_zero(b))) return pack(INVALID);
  if (a.class == INFINITE || is_zero(b)) {
    quotient.class = INFINITE;
  } else if (b.class == FINITE) {
    enum { MORE_BITS = 8 };
    a = widen(a, 128), b = widen(b, 64);
    wide rest = a.mantissa % b.mantissa << MORE_BITS;
    quotient.mantissa = a.mantissa / b.mantissa << MORE_BITS | rest / b.mantissa | (rest % b.mantissa != 0);
    quotient.exponent = a.exponent - b.exponent - MORE_BITS;
  }
  return pack(quotient);
}

int __unordxf2(long double x, long double y) {
  return unpack(x).class == NOT_A_NUMBER || unpack(y).class == NOT_A_NUMBER;
}

/// The sign of `x - y`, or 1 if they are unordered.
int __lexf2(long double x, long double y) {
  if (__unordxf2(x, y)) return 1;
  struct real difference = add(unpack(x), negate(unpack(y)));
  return difference.class == NOT_A_NUMBER || is_zero(difference) ? 0 : difference.is_negative ? -1 : 1;
}
EXPORT(__ltxf2, __lexf2);
EXPORT(__eqxf2, __lexf2);

static wide convert(struct format from, wide bits, struct format to) {
  struct real real = decode_real(from, fix_wide(bits));
  if (real.class == NOT_A_NUMBER) real.mantissa = real.mantissa << to.precision >> from.precision;
  return encode_real(to, real, &(bool){0});
}

REINTERPRET(half_bits, _Float16, uint16_t, 2)
REINTERPRET(half_of, uint16_t, _Float16, 2)

#define CONVERSION(name, From, from, FROM, To, to, TO)                                                                 \
  To name(From x) { return to##_of(convert(FROM##_FORMAT, from##_bits(x), TO##_FORMAT)); }

CONVERSION(__extendsfxf2, float, float, FLOAT, long double, long_double, LONG_DOUBLE)
CONVERSION(__extenddfxf2, double, double, DOUBLE, long double, long_double, LONG_DOUBLE)
CONVERSION(__truncxfsf2, long double, long_double, LONG_DOUBLE, float, float, FLOAT)
CONVERSION(__truncxfdf2, long double, long_double, LONG_DOUBLE, double, double, DOUBLE)
CONVERSION(__truncxfhf2, long double, long_double, LONG_DOUBLE, _Float16, half, HALF)
CONVERSION(__extendhfsf2, _Float16, half, HALF, float, float, FLOAT)
CONVERSION(__truncsfhf2, float, float, FLOAT, _Float16, half, HALF)
CONVERSION(__truncdfhf2, double, double, DOUBLE, _Float16, half, HALF)

long double __floatuntixf(wide value) { return pack((struct real){.mantissa = fix_wide(value)}); }
long double __floatundixf(uint64_t value) { return __floatuntixf(value); }

long double __floattixf(__int128 value) {
  value = fix_wide(value);
  return pack((struct real){.is_negative = value < 0, .mantissa = value < 0 ? -value : value});
}

long double __floatdixf(int64_t value) { return __floattixf(value); }

/// Towards zero. What needs more than that many bits gives the lowest signed value of the type.
static wide to_integer(long double x, int bits, int type_bits) {
  struct real real = unpack(x);
  if (real.class != FINITE || bit_length(real.mantissa) + real.exponent > bits) return (wide)1 << (type_bits - 1);
  wide magnitude = real.exponent >= 0 ? real.mantissa << real.exponent : real.mantissa >> least(-real.exponent, 127);
  return real.is_negative ? -magnitude : magnitude;
}

int64_t __fixxfdi(long double x) { return to_integer(x, 63, 64); }
uint64_t __fixunsxfdi(long double x) { return to_integer(x, 64, 64); }
__int128 __fixxfti(long double x) { return to_integer(x, 127, 128); }
wide __fixunsxfti(long double x) { return to_integer(x, 128, 128); }

enum rounding { DOWN, UP, TO_ZERO, TO_NEAREST };

static long double to_whole(long double x, enum rounding rounding) {
  struct real real = unpack(x);
  if (real.class != FINITE || real.exponent >= 0) return pack(real);
  int shift = least(-real.exponent, 127);
  wide unit = (wide)1 << shift;
  if (rounding == TO_NEAREST) real.mantissa += unit / 2;
  else if (rounding == (real.is_negative ? DOWN : UP)) real.mantissa += unit - 1;
  real.mantissa >>= shift, real.exponent = 0;
  return pack(real);
}

long double floorl(long double x) { return to_whole(x, DOWN); }
long double ceill(long double x) { return to_whole(x, UP); }
long double truncl(long double x) { return to_whole(x, TO_ZERO); }
long double roundl(long double x) { return to_whole(x, TO_NEAREST); }
long double fabsl(long double x) { return __builtin_fabsl(x); }

long double ldexpl(long double x, int exponent) {
  struct real real = unpack(x);
  real.exponent += (int)__unmaze_fix(pick(exponent < -65536, -65536, pick(exponent > 65536, 65536, exponent)));
  return pack(real);
}

long double frexpl(long double x, int *exponent) {
  struct real real = unpack(x);
  *exponent = real.class == FINITE && real.mantissa ? real.exponent + bit_length(real.mantissa) : 0;
  real.exponent -= *exponent;
  return pack(real);
}
