// Takes floats apart, rounds them together, and computes with big numbers.
#include "reals.h"

INLINE bool stores_leading_one(struct format format) { return format.precision == 64; }
INLINE int highest_field(struct format format) { return (1 << format.exponent_bits) - 1; }
/// That of the smallest subnormal.
INLINE int lowest_exponent(struct format format) { return 2 - highest_field(format) / 2 - format.precision; }

struct real decode_real(struct format format, wide bits) {
  int stored_bits = format.precision - !stores_leading_one(format);
  int field = bits >> stored_bits & highest_field(format);
  wide one = (wide)1 << (format.precision - 1);
  struct real real = {.is_negative = bits >> (stored_bits + format.exponent_bits) & 1, .mantissa = bits & (one - 1)};
  if (field == highest_field(format)) real.class = real.mantissa ? NOT_A_NUMBER : INFINITE;
  else if (field) real.mantissa |= one;
  real.exponent = lowest_exponent(format) + (field ? field - 1 : 0);
  return real;
}

static wide round_off(wide value, int bits, bool *is_inexact) {
  *is_inexact = false;
  if (bits <= 0) return value << -bits;
  if (bits > 128) return *is_inexact = true, 0;
  wide kept = value >> (bits - 1) >> 1, lost = value << (128 - bits), half = (wide)1 << 127;
  *is_inexact = lost;
  return kept + (lost > half || (lost == half && (kept & 1)));
}

wide encode_real(struct format format, struct real real, bool *is_out_of_range) {
  int fraction_bits = format.precision - 1, lowest = lowest_exponent(format);
  wide one = (wide)1 << fraction_bits, infinity = (wide)highest_field(format) << fraction_bits, bits = 0;
  if (real.class == INFINITE) {
    bits = infinity;
  } else if (real.class == NOT_A_NUMBER) {
    bits = infinity | one >> 1 | (real.mantissa & (one - 1));
  } else if (real.mantissa) {
    int extra = bit_length(real.mantissa) - format.precision, exponent = real.exponent + extra;
    bool is_inexact;
    // x86 decides whether a result is tiny after rounding it as if the exponent had no bound.
    bool is_tiny = exponent + (int)(round_off(real.mantissa, extra, &is_inexact) >> format.precision) < lowest;
    if (exponent < lowest) exponent = lowest;
    // The leading one, and a carry from rounding, add to the exponent's field.
    bits =
        ((wide)(exponent - lowest) << fraction_bits) + round_off(real.mantissa, exponent - real.exponent, &is_inexact);
    if (bits >= infinity || (is_tiny && is_inexact)) *is_out_of_range = true;
    if (bits > infinity) bits = infinity;
  }
  if (!stores_leading_one(format)) return bits | (wide)real.is_negative << (fraction_bits + format.exponent_bits);
  wide field = bits >> fraction_bits;
  return (wide)real.is_negative << 79 | field << 64 | (field ? one : 0) | (bits & (one - 1));
}

void scale_big(struct big *number, uint32_t factor, uint32_t addend) {
  uint64_t carry = addend;
  for (int i = 0; i < number->count; i++) {
    carry += (uint64_t)number->limbs[i] * factor;
    number->limbs[i] = carry;
    carry >>= 32;
  }
  if (carry) number->limbs[number->count++] = carry;
}

void raise_big(struct big *number, uint32_t base, int exponent) {
  uint32_t largest = UINT32_MAX / base;
  while (exponent > 0) {
    uint32_t factor = 1;
    for (; exponent > 0 && factor <= largest; exponent--) factor *= base;
    scale_big(number, factor, 0);
  }
}

uint32_t divide_big(struct big *number, uint32_t divisor) {
  uint64_t rest = 0;
  for (int i = number->count; i-- > 0;) {
    rest = rest << 32 | number->limbs[i];
    number->limbs[i] = rest / divisor;
    rest %= divisor;
  }
  while (number->count && !number->limbs[number->count - 1]) number->count--;
  return rest;
}
