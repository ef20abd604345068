// The `printf` family, with the forms that `_FORTIFY_SOURCE` calls.
#include "format.h"

int print_to_stream(FILE *stream, const char *format, va_list arguments, bool is_result_used) {
  struct sink sink = {.stream = stream, .is_unseen = is_console(stream) && !is_result_used};
  return format_into(&sink, format, arguments);
}

static int print_to_descriptor(int descriptor, const char *format, va_list arguments, bool is_result_used) {
  struct sink sink = {.opening = opening_of(descriptor)};
  if (!sink.opening) return -1;
  sink.is_unseen = sink.opening->file->kind == CONSOLE && !is_result_used;
  return format_into(&sink, format, arguments);
}

int print_to_string(char *text, size_t room, const char *format, va_list arguments) {
  struct sink sink = {.text = text, .room = excess(room, 1)};
  int length = format_into(&sink, format, arguments);
  if (room) text[least(sink.count, sink.room)] = 0;
  return length;
}

static int print_to_new_string(char **text, const char *format, va_list arguments) {
  va_list copy;
  va_copy(copy, arguments);
  int length = print_to_string(NULL, 0, format, copy);
  va_end(copy);
  if (length < 0 || !(*text = malloc(length + 1ul))) return -1;
  return print_to_string(*text, UNLIMITED, format, arguments);
}

void print_text(char *text, size_t room, const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  print_to_string(text, room, format, arguments);
  va_end(arguments);
}

static void check_fit(bool fits) {
  if (!fits) __unmaze_fault("out-of-bounds", "_FORTIFY_SOURCE finds that printf may write past its buffer");
}

static int print_checked(char *text, size_t room, const char *format, va_list arguments) {
  int length = print_to_string(text, room, format, arguments);
  return check_fit(length < 0 || length < room), length;
}

#define USED __unmaze_result_is_used()
#define SPREAD(...) __VA_ARGS__

/// Defines a variadic function, and the one that takes a `va_list`. Both have the `parameters` before the format.
#define PRINTERS(name, list_name, parameters, call)                                                                    \
  int name(SPREAD parameters const char *format, ...) { RETURN_WITH_ARGUMENTS(format, call); }                         \
  int list_name(SPREAD parameters const char *format, va_list arguments) { return call; }

PRINTERS(printf, vprintf, (), print_to_stream(stdout, format, arguments, USED))
PRINTERS(fprintf, vfprintf, (FILE *stream,), print_to_stream(stream, format, arguments, USED))
PRINTERS(dprintf, vdprintf, (int descriptor,), print_to_descriptor(descriptor, format, arguments, USED))
PRINTERS(sprintf, vsprintf, (char *text,), print_to_string(text, UNLIMITED, format, arguments))
PRINTERS(snprintf, vsnprintf, (char *text, size_t room,), print_to_string(text, room, format, arguments))
PRINTERS(asprintf, vasprintf, (char **text,), print_to_new_string(text, format, arguments))

PRINTERS(__printf_chk, __vprintf_chk, (int level,), print_to_stream(stdout, format, arguments, USED))
PRINTERS(__fprintf_chk, __vfprintf_chk, (FILE *stream, int level,), print_to_stream(stream, format, arguments, USED))
PRINTERS(__dprintf_chk, __vdprintf_chk, (int descriptor, int level,),
         print_to_descriptor(descriptor, format, arguments, USED))
PRINTERS(__sprintf_chk, __vsprintf_chk, (char *text, int level, size_t size,),
         print_checked(text, size, format, arguments))
PRINTERS(__snprintf_chk, __vsnprintf_chk, (char *text, size_t room, int level, size_t size,),
         (check_fit(room <= size), print_to_string(text, room, format, arguments)))
PRINTERS(__asprintf_chk, __vasprintf_chk, (char **text, int level,), print_to_new_string(text, format, arguments))
