// Reads integers from strings, and does the small arithmetic of the C library.
#include "integers.h"

/// Runs the grammar as an automaton on flags, so that symbolic text does not fork.
static struct integer parse(const char *text, char **end, int base, bool knows_binary) {
  struct integer number = {0};
  base = __unmaze_each(base);
  if (base < 0 || base == 1 || base > 36) return errno = EINVAL, number;
  bool may_be_hex = base == 0 || base == 16, may_be_binary = knows_binary && (base == 0 || base == 2);
  bool is_over = false, before_sign = true, before_digits = true, after_first_zero = false;
  unsigned radix = base ? base : 10;
  size_t length = 0;
  for (size_t i = 0; !ends_before(&is_over, text + i); i++) {
    unsigned char c = text[i];
    bool space = before_sign & is_space(c), sign = before_sign & is_sign(c), first_zero = before_digits & (c == '0');
    bool x = may_be_hex & after_first_zero & ((c | 32) == 'x');
    bool b = may_be_binary & after_first_zero & ((c | 32) == 'b');
    if (!base) radix = pick(x, 16, pick(b, 2, pick(first_zero, 8, radix)));
    unsigned digit = base && base <= 10 ? (unsigned char)(c - '0') : digit_value(c);
    bool counts = !is_over & (digit < radix);
    append_digit_if(counts, &number, radix, digit, i);
    number.is_negative |= sign & (c == '-');
    length = pick(counts, i + 1, length);
    is_over |= !(space | sign | x | b | counts);
    before_sign = space, before_digits = space | sign, after_first_zero = first_zero;
  }
  if (end) *end = (char *)text + length;
  return number;
}

#define READERS(prefix, knows_binary)                                                                                  \
  static int64_t prefix##signed_reader(const char *text, char **end, int base) {                                       \
    return as_signed(parse(text, end, base, knows_binary));                                                            \
  }                                                                                                                    \
  static uint64_t prefix##unsigned_reader(const char *text, char **end, int base) {                                    \
    return as_unsigned(parse(text, end, base, knows_binary));                                                          \
  }                                                                                                                    \
  EXPORT(prefix##strtol, prefix##signed_reader);                                                                       \
  EXPORT(prefix##strtoll, prefix##signed_reader);                                                                      \
  EXPORT(prefix##strtoimax, prefix##signed_reader);                                                                    \
  EXPORT(prefix##strtoul, prefix##unsigned_reader);                                                                    \
  EXPORT(prefix##strtoull, prefix##unsigned_reader);                                                                   \
  EXPORT(prefix##strtoumax, prefix##unsigned_reader);

READERS(, false)
READERS(__isoc23_, true)

int atoi(const char *text) { return signed_reader(text, NULL, 10); }
long atol(const char *text) { return signed_reader(text, NULL, 10); }
long long atoll(const char *text) { return signed_reader(text, NULL, 10); }

int abs(int value) { return pick(value < 0, -value, value); }
long labs(long value) { return pick(value < 0, -value, value); }
EXPORT(llabs, labs);
EXPORT(imaxabs, labs);

div_t div(int a, int b) { return (div_t){a / b, a % b}; }
ldiv_t ldiv(long a, long b) { return (ldiv_t){a / b, a % b}; }
EXPORT(lldiv, ldiv);
EXPORT(imaxdiv, ldiv);

int ffs(int value) { return __builtin_ffs(value); }
int ffsl(long value) { return __builtin_ffsl(value); }
EXPORT(ffsll, ffsl);

uint16_t htons(uint16_t value) { return __builtin_bswap16(value); }
uint32_t htonl(uint32_t value) { return __builtin_bswap32(value); }
EXPORT(ntohs, htons);
EXPORT(ntohl, htonl);
