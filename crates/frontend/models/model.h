// What every model starts with: the executor's builtins, and the means to compute without forking.
//
// A branch on a symbolic value forks. So the models often write `&`, `|` and `pick` for `&&`, `||` and `?:`.
#pragma once

// The headers must declare everything, and define nothing inline.
#ifndef _GNU_SOURCE
#define _GNU_SOURCE 1
#endif
#undef _FORTIFY_SOURCE
#undef __NO_INLINE__
#define __NO_INLINE__ 1
#define __NO_CTYPE 1

#include <errno.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>

#ifdef __cplusplus
extern "C" {
#endif

struct input {
  const unsigned char *data;
  size_t size;
};

struct input __unmaze_input(void);
int __unmaze_input_is_file(void);
void __unmaze_write(const char *stream, const void *bytes, size_t size);
/// The value under the path's current example. Only for what the program cannot observe.
uint64_t __unmaze_example(uint64_t);
int __unmaze_is_symbolic(uint64_t);
/// Forks over every value.
uint64_t __unmaze_each(uint64_t);
/// Takes one value, which is a reason for `unknown` if there are others.
uint64_t __unmaze_fix(uint64_t);
int __unmaze_result_is_used(void);
/// The bytes from there to the end of the object.
size_t __unmaze_room(const void *);
/// Whether that byte is in bounds and defined on every input of the path.
int __unmaze_can_read(const void *);
/// Fills bytes with anything that the environment may give.
void __unmaze_choose(void *, size_t);
__attribute__((noreturn)) void __unmaze_fault(const char *kind, const char *message);
__attribute__((noreturn)) void __unmaze_unsupported(const char *what);

/// For what one model offers to another. A program's own `strlen` or `read` replaces ours, but not these.
#define SHARED(name) __asm__("__unmaze_model_" #name)

/// Offers `function` as the symbol `name`, whatever the headers redirect that name to.
#define EXPORT(name, function) extern __typeof(function) export_##name __asm__(#name) __attribute__((alias(#function)))

#define INLINE static inline __attribute__((always_inline))
#define COUNT_OF(array) (sizeof(array) / sizeof *(array))
#define UNLIMITED SIZE_MAX

/// The length of a string, or `limit` if that is less.
size_t measure(const char *text, size_t limit) SHARED(measure);
/// The difference of the first bytes that differ in two strings.
int compare_text(const char *a, const char *b, size_t limit) SHARED(compare_text);
char *duplicate(const char *text, size_t limit) SHARED(duplicate);

INLINE uint64_t pick(bool condition, uint64_t then, uint64_t otherwise) { return condition ? then : otherwise; }
INLINE double pick_real(bool condition, double then, double otherwise) { return condition ? then : otherwise; }
INLINE void *pointer_if(bool condition, const void *pointer) { return condition ? (void *)pointer : NULL; }
INLINE uint64_t least(uint64_t a, uint64_t b) { return pick(a < b, a, b); }
/// `a - b`, or zero if that would be negative.
INLINE uint64_t excess(uint64_t a, uint64_t b) { return pick(a > b, a - b, 0); }
INLINE void set_errno_if(bool condition, int error) { errno = pick(condition, error, errno); }

/// Forks on a condition that the optimiser would make a select, for what follows to stay concrete.
INLINE bool decide(bool condition) { return __unmaze_each(condition); }

/// Whether a scan ends before the bytes at `a` and `b`.
///
/// While it is safe to read on, a scan does so even if it may be over, and keeps its result by selects. Only where
/// the next byte may be out of bounds or undefined does it branch, and then going on is what the real function does.
INLINE bool ends_before_pair(bool *is_over, const void *a, const void *b) {
  if (__unmaze_is_symbolic(*is_over) && __unmaze_can_read(a) && (!b || __unmaze_can_read(b))) return false;
  if (*is_over) return true;
  *is_over = false;
  return false;
}

INLINE bool ends_before(bool *is_over, const void *next) { return ends_before_pair(is_over, next, NULL); }

/// Faults just past the object unless `size` bytes are in it.
INLINE void check_range(const void *start, size_t size) {
  size_t room = __unmaze_room(start);
  if (size > room) (void)((const volatile char *)start)[room];
}

INLINE bool is_between(unsigned c, unsigned low, unsigned high) { return c - low <= high - low; }
INLINE bool is_digit(int c) { return is_between(c, '0', '9'); }
INLINE bool is_space(int c) { return (c == ' ') | is_between(c, '\t', '\r'); }
INLINE bool is_sign(int c) { return (c == '+') | (c == '-'); }
INLINE int to_lower(int c) { return pick(is_between(c, 'A', 'Z'), c + ('a' - 'A'), c); }
INLINE int to_upper(int c) { return pick(is_between(c, 'a', 'z'), c - ('a' - 'A'), c); }

#ifdef __cplusplus
}
#endif
