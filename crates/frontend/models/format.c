// Follows a format string of `printf`, and converts integers and strings.
#include "format.h"
#include "integers.h"

/// Makes a value concrete: by example if the program cannot tell, and else by a path for each value.
static uint64_t settle(struct sink *sink, uint64_t value) {
  if (!sink->is_unseen) return __unmaze_each(value);
  sink->has_shown_example |= __unmaze_is_symbolic(value);
  return __unmaze_example(value);
}

static void put(struct sink *sink, const char *bytes, size_t size) {
  if (!__unmaze_is_symbolic(size) && !size) return;
  if (sink->stream) sink->has_failed |= !write_stream(sink->stream, bytes, size);
  else if (sink->opening) sink->has_failed |= write_to(sink->opening, bytes, size) == -1;
  else __builtin_memmove(sink->text + sink->count, bytes, least(size, excess(sink->room, sink->count)));
  sink->count += size;
}

static void put_many(struct sink *sink, char c, size_t count) {
  if (!count) return;
  char block[256];
  __builtin_memset(block, c, sizeof block);
  for (; count; count -= least(count, sizeof block)) put(sink, block, least(count, sizeof block));
}

void put_field(struct sink *sink, const struct conversion *conversion, const char *prefix, size_t zeros,
               const char *body, size_t length) {
  size_t prefix_length = measure(prefix, UNLIMITED);
  size_t padding = conversion->width ? settle(sink, excess(conversion->width, prefix_length + zeros + length)) : 0;
  if (!conversion->is_left && conversion->pads_with_zeros) zeros += padding, padding = 0;
  if (!conversion->is_left) put_many(sink, ' ', padding);
  put(sink, prefix, prefix_length);
  put_many(sink, '0', zeros);
  put(sink, body, length);
  if (conversion->is_left) put_many(sink, ' ', padding);
}

static void put_text(struct sink *sink, struct conversion conversion, const char *text, size_t length) {
  conversion.pads_with_zeros = false;
  put_field(sink, &conversion, "", 0, text, length);
}

/// Zero has none. A symbolic value forks once for each count.
static size_t count_digits(uint64_t value, unsigned base) {
  size_t count = 0;
  bool is_symbolic = __unmaze_is_symbolic(value);
  for (uint64_t power = 1; is_symbolic || power <= value; power *= base) {
    count += value >= power;
    if (power > UINT64_MAX / base) break;
  }
  return __unmaze_each(count);
}

static void put_integer(struct sink *sink, struct conversion conversion, uint64_t value, size_t size) {
  char letter = conversion.letter;
  bool is_signed = letter == 'd' || letter == 'i';
  unsigned base = letter == 'o' ? 8 : to_lower(letter) == 'x' ? 16 : to_lower(letter) == 'b' ? 2 : 10;
  int unused_bits = 64 - 8 * size;
  value = is_signed ? (int64_t)(value << unused_bits) >> unused_bits : value << unused_bits >> unused_bits;
  if (sink->is_unseen) value = settle(sink, value);
  bool is_negative = is_signed && decide((int64_t)value < 0);
  if (is_negative) value = -value;

  char digits[64];
  size_t count = count_digits(value, base);
  for (size_t i = count; i-- > 0;) {
    // Narrow divisions are easier to solve.
    unsigned digit = size <= 4 ? (uint32_t)value % base : value % base;
    value = size <= 4 ? (uint32_t)value / base : value / base;
    digits[i] = base <= 10 ? '0' + digit : digit + pick(digit < 10, '0', letter == 'X' ? 'A' - 10 : 'a' - 10);
  }

  size_t zeros = excess(conversion.precision == UNLIMITED ? 1 : conversion.precision, count);
  if (conversion.precision != UNLIMITED) conversion.pads_with_zeros = false;
  if (conversion.is_alternate && base == 8 && !zeros) zeros = 1;
  bool names_base = conversion.is_alternate && count && (base == 16 || base == 2);
  const char *prefix = is_signed ? sign_of(&conversion, is_negative) : names_base ? (char[]){'0', letter, 0} : "";
  put_field(sink, &conversion, prefix, zeros, digits, count);
}

static void put_string(struct sink *sink, struct conversion conversion, const char *text) {
  if (!text) text = conversion.precision >= 6 ? "(null)" : "";
  size_t length = measure(text, conversion.precision);
  sink->has_shown_example |= __unmaze_is_symbolic(length);
  put_text(sink, conversion, text, sink->is_unseen ? length : __unmaze_each(length));
}

static void put_pointer(struct sink *sink, struct conversion conversion, uint64_t address) {
  if (sink->is_unseen) address = settle(sink, address);
  if (!address) return put_text(sink, conversion, "(nil)", 5);
  conversion.letter = 'x', conversion.is_alternate = true;
  put_integer(sink, conversion, address, sizeof address);
}

static uint64_t settle_real(struct sink *sink, uint64_t bits) {
  return sink->is_unseen ? settle(sink, bits) : __unmaze_fix(bits);
}

/// Reads the flags, the width and the precision.
static struct conversion take_options(struct sink *sink, const char **format, va_list arguments) {
  struct conversion conversion = {.precision = UNLIMITED};
  for (;; ++*format) {
    if (**format == '-') conversion.is_left = true;
    else if (**format == '+') conversion.has_plus = true;
    else if (**format == ' ') conversion.has_space = true;
    else if (**format == '#') conversion.is_alternate = true;
    else if (**format == '0') conversion.pads_with_zeros = true;
    else if (**format != '\'' && **format != 'I') break;
  }
  if (**format == '*') {
    ++*format;
    int64_t width = settle(sink, va_arg(arguments, int));
    conversion.is_left |= width < 0;
    conversion.width = width < 0 ? -width : width;
  } else {
    conversion.width = take_decimal(format);
  }
  if (**format == '$') __unmaze_unsupported("a numbered argument of printf");
  if (**format != '.') return conversion;
  if (*++*format == '*') {
    ++*format;
    int precision = va_arg(arguments, int);
    conversion.precision = pick(precision < 0, UNLIMITED, precision);
  } else {
    conversion.precision = take_decimal(format);
  }
  return conversion;
}

/// Does the conversion whose `%` is before `format`, and returns its end.
static const char *convert(struct sink *sink, const char *format, va_list arguments) {
  struct conversion conversion = take_options(sink, &format, arguments);
  bool is_long_double;
  size_t size = take_length_modifier(&format, &is_long_double);
  if (size == sizeof(long) && (*format == 's' || *format == 'c')) __unmaze_unsupported("wide characters in printf");
  // A string's precision says how far it is read, so an example will not do.
  if (*format != 's') conversion.precision = settle(sink, conversion.precision);
  switch (*format) {
  case 'd':
  case 'i':
  case 'u':
  case 'o':
  case 'x':
  case 'X':
  case 'b':
  case 'B':
    conversion.letter = __unmaze_each(*format);
    put_integer(sink, conversion, size == sizeof(long) ? va_arg(arguments, long) : va_arg(arguments, int), size);
    break;
  case 'f':
  case 'F':
  case 'e':
  case 'E':
  case 'g':
  case 'G':
  case 'a':
  case 'A':
    conversion.letter = __unmaze_each(*format);
    if (is_long_double) {
      wide bits = long_double_bits(va_arg(arguments, long double));
      put_real(sink, conversion, LONG_DOUBLE_FORMAT,
               (wide)settle_real(sink, bits >> 64) << 64 | settle_real(sink, bits));
    } else {
      put_real(sink, conversion, DOUBLE_FORMAT, settle_real(sink, double_bits(va_arg(arguments, double))));
    }
    break;
  case 'c': put_text(sink, conversion, &(char){va_arg(arguments, int)}, 1); break;
  case 's': put_string(sink, conversion, va_arg(arguments, const char *)); break;
  case 'm': put_string(sink, conversion, describe_error(settle(sink, errno))); break;
  case 'p': put_pointer(sink, conversion, (uintptr_t)va_arg(arguments, void *)); break;
  case '%': put(sink, "%", 1); break;
  case 'n':
    if (sink->has_shown_example && sink->is_unseen) __unmaze_unsupported("%n after a symbolic value");
    store_integer(va_arg(arguments, void *), sink->count, size);
    break;
  case 0: sink->has_failed = true, errno = EINVAL; return format;
  default: __unmaze_unsupported("an unknown conversion of printf");
  }
  return format + 1;
}

int format_into(struct sink *sink, const char *format, va_list arguments) {
  for (;;) {
    size_t length = 0;
    while (decide((format[length] != 0) & (format[length] != '%'))) length++;
    put(sink, format, length);
    if (!format[length]) return sink->has_failed ? -1 : sink->count;
    format = convert(sink, format + length + 1, arguments);
  }
}
