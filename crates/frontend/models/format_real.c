// Converts floats for `printf`, from their exact decimal expansion.
#include "format.h"

/// The number `0.DIGITS * 10^point`. Its first and last digits are not zero; zero itself has none, and its point at 1.
struct decimal {
  char *digits;
  int count, point;
};

static void trim(struct decimal *decimal) {
  while (decimal->count && decimal->digits[decimal->count - 1] == '0') decimal->count--;
  if (!decimal->count) decimal->point = 1;
}

/// Leaves the digits just before `end`.
static struct decimal expand(struct real real, char *end) {
  if (!real.mantissa) return (struct decimal){end, 0, 1};
  uint64_t mantissa = real.mantissa;
  int zeros = __builtin_ctzll(mantissa), exponent = real.exponent + zeros;
  mantissa >>= zeros;
  struct big number;
  number.limbs[0] = mantissa, number.limbs[1] = mantissa >> 32, number.count = 1 + (mantissa >> 32 != 0);
  // 2^-n is 5^n / 10^n.
  raise_big(&number, 2, exponent);
  raise_big(&number, 5, -exponent);
  char *start = end;
  while (number.count) {
    uint32_t group = divide_big(&number, 1000000000);
    for (int i = 0; i < 9 && (group || number.count); i++, group /= 10) *--start = '0' + group % 10;
  }
  struct decimal decimal = {start, end - start, end - start + (exponent < 0 ? exponent : 0)};
  trim(&decimal);
  return decimal;
}

/// Halves go to even.
static void round_to(struct decimal *decimal, long kept) {
  if (kept >= decimal->count) return;
  char *digits = decimal->digits, next = kept >= 0 ? digits[kept] : '0';
  bool goes_up = next > '5' || (next == '5' && (decimal->count > kept + 1 || (kept && (digits[kept - 1] & 1))));
  decimal->count = kept > 0 ? kept : 0;
  if (!goes_up) return trim(decimal);
  while (decimal->count && digits[decimal->count - 1] == '9') decimal->count--;
  if (decimal->count) digits[decimal->count - 1]++;
  else digits[0] = '1', decimal->count = 1, decimal->point++;
}

static char *write_digits(char *to, struct decimal decimal, long from, long count) {
  for (long i = from; i < from + count; i++) *to++ = i >= 0 && i < decimal.count ? decimal.digits[i] : '0';
  return to;
}

static char *write_exponent(char *to, char letter, int exponent, int least_digits) {
  *to++ = letter;
  *to++ = exponent < 0 ? '-' : '+';
  if (exponent < 0) exponent = -exponent;
  int power = least_digits == 2 ? 10 : 1;
  while (power * 10 <= exponent) power *= 10;
  for (; power; power /= 10) *to++ = '0' + exponent / power % 10;
  return to;
}

static char *write_decimal(char *to, struct decimal decimal, char letter, long precision, bool is_alternate) {
  if (letter == 'g') {
    if (!precision) precision = 1;
    round_to(&decimal, precision);
    letter = decimal.point > -4 && decimal.point <= precision ? 'f' : 'e';
    precision = (is_alternate ? precision : decimal.count) - (letter == 'f' ? decimal.point : 1);
    if (precision < 0) precision = 0;
  }
  round_to(&decimal, precision + (letter == 'f' ? decimal.point : 1));
  long whole = letter == 'f' ? decimal.point : 1;
  if (whole > 0) to = write_digits(to, decimal, 0, whole);
  else *to++ = '0';
  if (precision || is_alternate) *to++ = '.';
  to = write_digits(to, decimal, whole, precision);
  return letter == 'f' ? to : write_exponent(to, 'e', decimal.point - 1, 2);
}

static char *write_hexadecimal(char *to, struct real real, struct format format, size_t precision, bool is_alternate) {
  size_t count = (format.precision - 1) / 4;
  int exponent = real.mantissa ? real.exponent + 4 * count : 0;
  uint64_t mantissa = real.mantissa;
  if (precision == UNLIMITED) {
    for (; count && mantissa % 16 == 0; count--) mantissa /= 16;
    precision = count;
  } else if (precision < count) {
    int bits = 4 * (count - precision);
    uint64_t lost = mantissa << (64 - bits), half = 1ull << 63;
    mantissa >>= bits, count = precision;
    mantissa += lost > half || (lost == half && (mantissa & 1));
    if (mantissa >> 4 * count == 16) mantissa /= 16, exponent += 4;
  }
  for (size_t i = 0; i <= precision; i++) {
    *to++ = "0123456789abcdef"[i <= count ? mantissa >> 4 * (count - i) & 15 : 0];
    if (!i && (precision || is_alternate)) *to++ = '.';
  }
  return write_exponent(to, 'p', exponent, 1);
}

void put_real(struct sink *sink, struct conversion conversion, struct format format, wide bits) {
  struct real real = decode_real(format, bits);
  char letter = to_lower(conversion.letter), prefix[4] = {*sign_of(&conversion, real.is_negative)};
  size_t precision = conversion.precision == UNLIMITED ? 6 : conversion.precision;
  // A binary digit on either side of the point gives at most one decimal digit.
  size_t most_digits = (real.exponent < 0 ? -real.exponent : real.exponent) + 64;
  char digits[most_digits], body[most_digits + precision], *end = body + 3;
  if (real.class != FINITE) {
    __builtin_memcpy(body, real.class == INFINITE ? "inf" : "nan", 3);
    conversion.pads_with_zeros = false;
  } else if (letter == 'a') {
    __builtin_memcpy(prefix + (*prefix != 0), conversion.letter == 'A' ? "0X" : "0x", 2);
    end = write_hexadecimal(body, real, format, conversion.precision, conversion.is_alternate);
  } else {
    end = write_decimal(body, expand(real, digits + most_digits), letter, precision, conversion.is_alternate);
  }
  if (letter != conversion.letter)
    for (char *at = body; at < end; at++) *at = to_upper(*at);
  put_field(sink, &conversion, prefix, 0, body, end - body);
}
