// Floats of the three formats as integers, and the big numbers that exact conversions need. All values are concrete.
#pragma once
#include "model.h"

typedef unsigned __int128 wide;

struct format {
  int precision, exponent_bits;
};

#define FLOAT_FORMAT ((struct format){24, 8})
#define DOUBLE_FORMAT ((struct format){53, 11})
#define LONG_DOUBLE_FORMAT ((struct format){64, 15})

enum real_class { FINITE, INFINITE, NOT_A_NUMBER };

/// If finite, it is `mantissa * 2^exponent`. Otherwise the mantissa is the stored fraction.
struct real {
  enum real_class class;
  bool is_negative;
  int exponent;
  wide mantissa;
};

struct real decode_real(struct format, wide bits) SHARED(decode_real);
/// Rounds to nearest even. A mantissa that is not exact must have two bits to spare, and its lowest bit set.
/// `*is_out_of_range` is set on overflow, and on an underflow that loses bits.
wide encode_real(struct format, struct real, bool *is_out_of_range) SHARED(encode_real);

INLINE int bit_length(wide value) {
  uint64_t high = value >> 64, low = value;
  return high ? 128 - __builtin_clzll(high) : low ? 64 - __builtin_clzll(low) : 0;
}

INLINE wide fix_wide(wide bits) { return (wide)__unmaze_fix(bits >> 64) << 64 | __unmaze_fix(bits); }

#define REINTERPRET(name, From, To, size)                                                                              \
  INLINE To name(From from) {                                                                                          \
    To to = 0;                                                                                                         \
    __builtin_memcpy(&to, &from, size);                                                                                \
    return to;                                                                                                         \
  }

REINTERPRET(float_bits, float, uint32_t, 4)
REINTERPRET(float_of, uint32_t, float, 4)
REINTERPRET(double_bits, double, uint64_t, 8)
REINTERPRET(double_of, uint64_t, double, 8)
REINTERPRET(long_double_bits, long double, wide, 10)
REINTERPRET(long_double_of, wide, long double, 10)

/// No more significant digits than this can decide how a decimal rounds to a long double.
enum { MOST_DIGITS = 11520 };

/// Enough for those digits, and for the power of five that scales them.
struct big {
  int count;
  uint32_t limbs[1220];
};

/// `number = number * factor + addend`
void scale_big(struct big *number, uint32_t factor, uint32_t addend) SHARED(scale_big);
/// `number *= base^exponent`
void raise_big(struct big *number, uint32_t base, int exponent) SHARED(raise_big);
/// Divides, and returns the remainder.
uint32_t divide_big(struct big *number, uint32_t divisor) SHARED(divide_big);

/// What `strtod` does, for any format.
wide parse_real(const char *text, char **end, struct format) SHARED(parse_real);
