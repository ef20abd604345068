// The formatter behind `printf` and its like.
#pragma once
#include "files.h"
#include "reals.h"
#include <stdarg.h>

/// Where text goes: to a stream, to an opening, or else into `room` bytes at `text`.
struct sink {
  FILE *stream;
  struct opening *opening;
  char *text;
  size_t room;
  /// The program sees neither the text nor its length. Then symbolic values are shown by example, and never fork.
  bool is_unseen;
  bool has_shown_example, has_failed;
  size_t count;
};

struct conversion {
  bool is_left, has_plus, has_space, is_alternate, pads_with_zeros;
  size_t width;
  /// `UNLIMITED` if there is none.
  size_t precision;
  char letter;
};

/// Returns the length of the whole text, or -1. It does not end a string.
int format_into(struct sink *, const char *format, va_list) SHARED(format_into);
/// Writes the prefix, that many zeros and the body, padded to the conversion's width.
void put_field(struct sink *, const struct conversion *, const char *prefix, size_t zeros, const char *body,
               size_t length) SHARED(put_field);
void put_real(struct sink *, struct conversion, struct format, wide bits) SHARED(put_real);

int print_to_stream(FILE *, const char *format, va_list, bool is_result_used) SHARED(print_to_stream);
int print_to_string(char *, size_t room, const char *format, va_list) SHARED(print_to_string);
/// For the models' own messages.
void print_text(char *, size_t room, const char *format, ...) SHARED(print_text);
const char *describe_error(int error) SHARED(describe_error);

INLINE const char *sign_of(const struct conversion *conversion, bool is_negative) {
  return decide(is_negative) ? "-" : conversion->has_plus ? "+" : conversion->has_space ? " " : "";
}

/// The body of a variadic function that hands its `arguments` on.
#define RETURN_WITH_ARGUMENTS(last, call)                                                                              \
  va_list arguments;                                                                                                   \
  va_start(arguments, last);                                                                                           \
  int result = (call);                                                                                                 \
  va_end(arguments);                                                                                                   \
  return result
