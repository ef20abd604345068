// An integer that is being read, digit by digit.
#pragma once
#include "model.h"

struct integer {
  uint64_t magnitude;
  bool is_negative, overflows;
};

/// At least 36 for what is a digit in no base.
INLINE unsigned digit_value(int c) {
  return pick(is_digit(c), c - '0', pick(is_between(c | 32, 'a', 'z'), (c | 32) - 'a' + 10, 36));
}

/// At most `earlier` digits came before, so the test for overflow, which is hard to solve, is often not needed.
INLINE void append_digit_if(bool condition, struct integer *number, unsigned base, unsigned digit, size_t earlier) {
  uint64_t longer = number->magnitude * base + digit, scaled;
  if (earlier >= 12 && (earlier >= 19 || __unmaze_is_symbolic(base) || base > 10)) {
    bool overflows = __builtin_mul_overflow(number->magnitude, (uint64_t)base, &scaled);
    number->overflows |= condition & (overflows | (longer < scaled));
  }
  number->magnitude = pick(condition, longer, number->magnitude);
}

INLINE uint64_t as_unsigned(struct integer number) {
  set_errno_if(number.overflows, ERANGE);
  return pick(number.overflows, UINT64_MAX, pick(number.is_negative, -number.magnitude, number.magnitude));
}

INLINE int64_t as_signed(struct integer number) {
  uint64_t limit = (uint64_t)INT64_MAX + number.is_negative;
  bool overflows = number.overflows | (number.magnitude > limit);
  set_errno_if(overflows, ERANGE);
  return pick(overflows, limit, pick(number.is_negative, -number.magnitude, number.magnitude));
}

/// Stores the low `size` bytes of a value.
INLINE void store_integer(void *to, uint64_t value, size_t size) { __builtin_memcpy(to, &value, size); }

/// Reads the length modifier of a conversion, and returns the size of the integer that it names.
INLINE size_t take_length_modifier(const char **format, bool *is_long_double) {
  const char *at = *format;
  *is_long_double = false;
  switch (*at) {
  case 'h': *format += 1 + decide(at[1] == 'h'); return *format == at + 2 ? sizeof(char) : sizeof(short);
  case 'l':
    *is_long_double = decide(at[1] == 'l');
    *format += 1 + *is_long_double;
    return sizeof(long);
  case 'L':
  case 'q': *is_long_double = true; // fall through
  case 'j':
  case 'z':
  case 'Z':
  case 't': *format += 1; return sizeof(long);
  default: return sizeof(int);
  }
}

/// Reads the width or precision in a conversion.
INLINE size_t take_decimal(const char **format) {
  size_t value = 0;
  while (is_digit(**format)) value = least(value * 10 + __unmaze_each(*(*format)++ - '0'), INT32_MAX);
  return value;
}
