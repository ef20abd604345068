// Reads floats from strings, correctly rounded.
#include "integers.h"
#include "reals.h"

/// The digits of a number, with perhaps a point among them. Its value is their integer times `base^-fraction_digits`,
/// times 10 or 2 to the `exponent`.
struct numeral {
  const char *start, *end, *point;
  int digits, fraction_digits, exponent;
};

/// Far beyond every format, and far from overflowing an `int`.
enum { HUGE_EXPONENT = 1 << 28 };

INLINE bool is_digit_of(int c, unsigned base) { return base == 10 ? is_digit(c) : decide(digit_value(c) < base); }

static bool starts_with(const char *text, const char *word) {
  bool differs = false;
  for (; *word && !ends_before(&differs, text); text++, word++) differs |= to_lower(*text) != *word;
  return !differs;
}

static const char *take_exponent(const char *text, char letter, int *exponent) {
  if ((*text | 32) != letter) return text;
  const char *at = text + 1 + decide(is_sign(text[1]));
  if (!is_digit(*at)) return text;
  uint64_t value = 0;
  for (; is_digit(*at); at++) value = least(value * 10 + (*at - '0'), HUGE_EXPONENT);
  *exponent = pick(text[1] == '-', -value, value);
  return at;
}

static struct numeral take_digits(const char *text, unsigned base) {
  struct numeral numeral = {.start = text};
  for (;; text++) {
    if (is_digit_of(*text, base)) numeral.digits++, numeral.fraction_digits += numeral.point != NULL;
    else if (!numeral.point && *text == '.') numeral.point = text;
    else break;
  }
  numeral.end = text;
  return numeral;
}

#define EACH_DIGIT(at, numeral)                                                                                        \
  for (const char *at = (numeral).start; at < (numeral).end; at++)                                                     \
    if (at != (numeral).point)

static struct real from_hexadecimal(struct numeral numeral) {
  struct real real = {.exponent = (int)__unmaze_fix(numeral.exponent) - 4 * numeral.fraction_digits};
  EACH_DIGIT (at, numeral) {
    unsigned digit = __unmaze_fix(digit_value(*at));
    if (real.mantissa >> 120) real.mantissa |= digit != 0, real.exponent += 4;
    else real.mantissa = real.mantissa << 4 | digit;
  }
  return real;
}

static struct real from_decimal(struct numeral numeral) {
  struct big number;
  number.count = 0;
  int power = (int)__unmaze_fix(numeral.exponent) - numeral.fraction_digits, kept = 0;
  bool is_inexact = false;
  EACH_DIGIT (at, numeral) {
    unsigned digit = __unmaze_fix(*at - '0');
    if (kept == MOST_DIGITS) is_inexact |= digit != 0, power++;
    else scale_big(&number, 10, digit), kept += number.count > 0;
  }
  if (!kept) return (struct real){0};
  if (kept + power > 4940) return (struct real){.mantissa = 1, .exponent = HUGE_EXPONENT};
  if (kept + power < -4960) return (struct real){.mantissa = 1, .exponent = -HUGE_EXPONENT};

  // 10^power is 5^power * 2^power. As log2(5) < 2.322, the shift leaves 67 bits after dividing by 5^-power.
  int shift = (power < 0 ? -power * 2322 / 1000 : 0) + 101 - 32 * number.count;
  if (shift < 0) shift = 0;
  raise_big(&number, 2, shift);
  raise_big(&number, 5, power);
  for (int left = -power; left > 0;) {
    uint32_t divisor = 1;
    for (; left > 0 && divisor <= UINT32_MAX / 5; left--) divisor *= 5;
    is_inexact |= divide_big(&number, divisor) != 0;
  }

  struct real real = {.exponent = power - shift};
  for (int i = number.count; i-- > 0;) {
    if (real.mantissa >> 96) is_inexact |= number.limbs[i] != 0, real.exponent += 32;
    else real.mantissa = real.mantissa << 32 | number.limbs[i];
  }
  real.mantissa |= is_inexact;
  return real;
}

/// Where the digits and the power of ten are both exact in the format, one operation rounds correctly.
/// That works on symbolic digits too.
static bool convert_directly(struct numeral numeral, struct format format, wide *bits) {
  bool is_double = format.precision == 53;
  if (format.precision > 53 || numeral.digits > (is_double ? 15 : 7)) return false;
  int power = numeral.exponent - numeral.fraction_digits, limit = is_double ? 22 : 10;
  if (!is_between(power, -limit, limit)) return false;
  power = __unmaze_each(power);
  uint64_t digits = 0;
  EACH_DIGIT (at, numeral) digits = digits * 10 + (*at - '0');
  double scale = 1, value = digits;
  for (int i = power < 0 ? -power : power; i > 0; i--) scale *= 10;
  // A double has more than twice the bits of a float, so rounding twice does no harm.
  if (power) value = decide(power < 0) ? value / scale : value * scale;
  *bits = is_double ? double_bits(value) : float_bits(value);
  return true;
}

static const char *take_nan(const char *text, struct real *real) {
  real->class = NOT_A_NUMBER;
  if (*text != '(') return text;
  const char *at = text + 1;
  while (decide((digit_value(*at) < 36) | (*at == '_'))) at++;
  if (*at != ')') return text;
  char *payload_end;
  uint64_t payload = strtoull(text + 1, &payload_end, 0);
  real->mantissa = __unmaze_fix(pick(payload_end == at, payload, 0));
  return at + 1;
}

/// Reads a number that has no sign, and returns its end, or null if there is none.
static const char *take_magnitude(const char *text, struct format format, wide *bits) {
  struct real real = {0};
  struct numeral numeral;
  const char *end;
  if (starts_with(text, "0x") && (numeral = take_digits(text + 2, 16)).digits) {
    end = take_exponent(numeral.end, 'p', &numeral.exponent);
    real = from_hexadecimal(numeral);
  } else if ((numeral = take_digits(text, 10)).digits) {
    end = take_exponent(numeral.end, 'e', &numeral.exponent);
    if (convert_directly(numeral, format, bits)) return end;
    real = from_decimal(numeral);
  } else if (starts_with(text, "inf")) {
    real.class = INFINITE;
    end = text + 3 + 5 * decide(starts_with(text + 3, "inity"));
  } else if (starts_with(text, "nan")) {
    end = take_nan(text + 3, &real);
  } else {
    return NULL;
  }
  bool is_out_of_range = false;
  *bits = encode_real(format, real, &is_out_of_range);
  set_errno_if(is_out_of_range, ERANGE);
  return end;
}

wide parse_real(const char *text, char **end, struct format format) {
  const char *at = text;
  while (decide(is_space(*at))) at++;
  wide bits = 0;
  const char *after = take_magnitude(at + decide(is_sign(*at)), format, &bits);
  if (end) *end = (char *)(after ? after : text);
  if (!after) return 0;
  return bits | (wide)(*at == '-') << (format.precision == 64 ? 79 : format.precision + format.exponent_bits - 1);
}

float strtof(const char *text, char **end) { return float_of(parse_real(text, end, FLOAT_FORMAT)); }
double strtod(const char *text, char **end) { return double_of(parse_real(text, end, DOUBLE_FORMAT)); }
long double strtold(const char *text, char **end) { return long_double_of(parse_real(text, end, LONG_DOUBLE_FORMAT)); }
double atof(const char *text) { return double_of(parse_real(text, NULL, DOUBLE_FORMAT)); }
EXPORT(strtof_l, strtof);
EXPORT(strtod_l, strtod);
EXPORT(strtold_l, strtold);
