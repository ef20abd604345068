// The `scanf` family. It forks on where each field ends, and not on what the field holds.
#include "format.h"
#include "integers.h"

struct source {
  /// Null for a string.
  FILE *stream;
  const unsigned char *text;
  size_t taken;
  /// How much more the current field may take.
  size_t allowed;
};

/// Returns EOF at the end of the input or of the field.
static int peek(struct source *source) {
  if (!source->allowed) return EOF;
  if (source->stream) return put_back(take_byte(source->stream), source->stream);
  int c = source->text[source->taken];
  return pick(c, c, EOF);
}

static bool take_if(struct source *source, bool condition) {
  if (!decide(condition)) return false;
  if (source->stream) take_byte(source->stream);
  source->taken++, source->allowed--;
  return true;
}

static void skip_spaces(struct source *source) {
  while (take_if(source, is_space(peek(source)))) {
  }
}

static bool scan_integer(struct source *source, unsigned base, struct integer *number) {
  int first = peek(source);
  *number = (struct integer){.is_negative = first == '-'};
  take_if(source, is_sign(first));
  size_t digits = 0;
  if ((base == 0 || base == 16) && take_if(source, peek(source) == '0')) {
    digits = 1;
    if (take_if(source, to_lower(peek(source)) == 'x')) base = 16;
    if (!base) base = 8;
  }
  if (!base) base = 10;
  for (unsigned digit; digit = digit_value(peek(source)), take_if(source, digit < base); digits++)
    append_digit_if(true, number, base, digit, digits);
  return digits;
}

struct token {
  size_t length;
  char text[4096];
};

static bool keep_if(struct source *source, struct token *token, bool condition) {
  int c = peek(source);
  if (!take_if(source, condition)) return false;
  if (token->length == sizeof token->text - 1) __unmaze_unsupported("a float of more than 4095 characters in scanf");
  token->text[token->length++] = c;
  return true;
}

static bool keep_word(struct source *source, struct token *token, const char *word) {
  while (*word && keep_if(source, token, to_lower(peek(source)) == *word)) word++;
  return !*word;
}

static bool keep_digits(struct source *source, struct token *token, unsigned base) {
  size_t before = token->length;
  while (keep_if(source, token, digit_value(peek(source)) < base)) {
  }
  return token->length > before;
}

static bool keep_real(struct source *source, struct token *token) {
  keep_if(source, token, is_sign(peek(source)));
  if (keep_word(source, token, "n")) return keep_word(source, token, "an");
  if (keep_word(source, token, "i"))
    return keep_word(source, token, "nf") && (!keep_word(source, token, "i") || keep_word(source, token, "nity"));
  bool has_digits = keep_word(source, token, "0"), is_hexadecimal = has_digits && keep_word(source, token, "x");
  unsigned base = is_hexadecimal ? 16 : 10;
  has_digits = keep_digits(source, token, base) || (has_digits && !is_hexadecimal);
  if (keep_word(source, token, ".")) has_digits |= keep_digits(source, token, base);
  if (has_digits && keep_word(source, token, is_hexadecimal ? "p" : "e")) {
    keep_if(source, token, is_sign(peek(source)));
    keep_digits(source, token, 10);
  }
  return has_digits;
}

static bool scan_real(struct source *source, void *to, size_t size, bool is_long_double) {
  struct token token;
  token.length = 0;
  if (!keep_real(source, &token)) return false;
  if (!to) return true;
  token.text[token.length] = 0;
  if (is_long_double) *(long double *)to = long_double_of(parse_real(token.text, NULL, LONG_DOUBLE_FORMAT));
  else if (size == sizeof(long)) *(double *)to = double_of(parse_real(token.text, NULL, DOUBLE_FORMAT));
  else *(float *)to = float_of(parse_real(token.text, NULL, FLOAT_FORMAT));
  return true;
}

/// The members of `%[...]`, as they are written.
struct set {
  const unsigned char *start, *end;
  bool is_negated;
};

/// `format` is just past the `[`. The set has no end if it is not closed.
static struct set take_set(const char *format) {
  struct set set = {.is_negated = decide(*format == '^')};
  const unsigned char *at = set.start = (const unsigned char *)format + set.is_negated;
  if (*at == ']') at++;
  while (*at && *at != ']') at++;
  if (*at) set.end = at;
  return set;
}

static bool is_in(const struct set *set, int c) {
  bool is_listed = false;
  for (const unsigned char *at = set->start; at < set->end; at++) {
    bool is_range = *at == '-' && at > set->start && at + 1 < set->end && at[-1] <= at[1];
    is_listed |= is_range ? is_between(c, at[-1], at[1]) : c == *at;
  }
  return is_listed != set->is_negated;
}

/// Does `%c`, `%s` and `%[`.
static bool scan_text(struct source *source, char letter, const struct set *set, void *to, bool allocates) {
  char *text = allocates ? NULL : to;
  size_t length = 0;
  for (;; length++) {
    int c = peek(source);
    if (!take_if(source, (c != EOF) & (letter == 'c' ? true : letter == 's' ? !is_space(c) : is_in(set, c)))) break;
    if (to && allocates) *(char **)to = text = realloc(text, length + 2);
    if (to) text[length] = c;
  }
  if (to && length && letter != 'c') text[length] = 0;
  return length;
}

enum outcome { MATCHED, ASSIGNED, MISMATCHED, ENDED };

/// Does the conversion whose `%` is before `*format`.
static enum outcome convert(struct source *source, const char **format, va_list arguments) {
  bool is_kept = decide(**format != '*'), is_long_double;
  *format += !is_kept;
  size_t width = take_decimal(format);
  if (**format == '$') __unmaze_unsupported("a numbered argument of scanf");
  bool allocates = decide(**format == 'm');
  *format += allocates;
  size_t size = take_length_modifier(format, &is_long_double);
  char letter = __unmaze_each(*(*format)++);
  if (!letter) return MISMATCHED;
  void *to = NULL;
  if (is_kept && letter != '%' && !(to = va_arg(arguments, void *)))
    __unmaze_fault("null-dereference", "scanf is given a null pointer");
  if (letter == 'n') {
    if (to) store_integer(to, source->taken, size);
    return MATCHED;
  }
  if (letter != 'c' && letter != '[') skip_spaces(source);
  if (peek(source) == EOF) return ENDED;
  source->allowed = width ? width : letter == 'c' ? 1 : UNLIMITED;

  struct set set = {0};
  struct integer number;
  bool matches;
  switch (letter) {
  case '%': matches = take_if(source, peek(source) == '%'); break;
  case 'd':
  case 'i':
  case 'u':
  case 'o':
  case 'x':
  case 'X':
  case 'p':
    matches = scan_integer(source,
                           letter == 'i'                    ? 0
                           : letter == 'o'                  ? 8
                           : letter == 'd' || letter == 'u' ? 10
                                                            : 16,
                           &number);
    if (matches && to)
      store_integer(to, letter == 'd' || letter == 'i' ? as_signed(number) : as_unsigned(number),
                    letter == 'p' ? sizeof to : size);
    break;
  case 'f':
  case 'F':
  case 'e':
  case 'E':
  case 'g':
  case 'G':
  case 'a':
  case 'A': matches = scan_real(source, to, size, is_long_double); break;
  case '[':
    set = take_set(*format);
    if (!set.end) return MISMATCHED;
    *format = (const char *)set.end + 1;
    // fall through
  case 'c':
  case 's':
    if (size != sizeof(int)) __unmaze_unsupported("wide characters in scanf");
    matches = scan_text(source, letter, &set, to, allocates);
    break;
  default: __unmaze_unsupported("an unknown conversion of scanf");
  }
  return !matches ? MISMATCHED : to ? ASSIGNED : MATCHED;
}

static int scan(FILE *stream, const char *text, const char *format, va_list arguments) {
  struct source source = {stream, (const unsigned char *)text};
  int assigned = 0;
  while (*format) {
    source.allowed = UNLIMITED;
    unsigned char wanted = *format++;
    if (is_space(wanted)) {
      skip_spaces(&source);
    } else if (wanted == '%') {
      enum outcome outcome = convert(&source, &format, arguments);
      if (outcome == ENDED && !assigned) return EOF;
      if (outcome >= MISMATCHED) break;
      assigned += outcome == ASSIGNED;
    } else {
      int c = peek(&source);
      if (!take_if(&source, c == wanted)) return pick((c == EOF) & !assigned, EOF, assigned);
    }
  }
  return assigned;
}

static int scan_input_list(const char *format, va_list arguments) { return scan(stdin, NULL, format, arguments); }
static int scan_stream_list(FILE *stream, const char *format, va_list arguments) {
  return scan(stream, NULL, format, arguments);
}
static int scan_string_list(const char *text, const char *format, va_list arguments) {
  return scan(NULL, text, format, arguments);
}
static int scan_input(const char *format, ...) { RETURN_WITH_ARGUMENTS(format, scan(stdin, NULL, format, arguments)); }
static int scan_stream(FILE *stream, const char *format, ...) {
  RETURN_WITH_ARGUMENTS(format, scan(stream, NULL, format, arguments));
}
static int scan_string(const char *text, const char *format, ...) {
  RETURN_WITH_ARGUMENTS(format, scan(NULL, text, format, arguments));
}

#define SCANNERS(prefix)                                                                                               \
  EXPORT(prefix##scanf, scan_input);                                                                                   \
  EXPORT(prefix##fscanf, scan_stream);                                                                                 \
  EXPORT(prefix##sscanf, scan_string);                                                                                 \
  EXPORT(prefix##vscanf, scan_input_list);                                                                             \
  EXPORT(prefix##vfscanf, scan_stream_list);                                                                           \
  EXPORT(prefix##vsscanf, scan_string_list);

SCANNERS()
SCANNERS(__isoc99_)
SCANNERS(__isoc23_)
