// Measures, compares, searches and copies strings and memory.
#include "model.h"
#include <string.h>
#include <strings.h>

typedef unsigned char byte;

/// How many bytes come before the first that is `a` or `b`, or `limit`. `*last` is the last byte that counted.
INLINE size_t span_until(const void *start, size_t limit, byte a, byte b, int *last) {
  const byte *bytes = start;
  size_t count = 0;
  bool is_over = limit == 0;
  for (size_t i = 0; !ends_before(&is_over, bytes + i); i++) {
    *last = pick(is_over, *last, bytes[i]);
    is_over |= (bytes[i] == a) | (bytes[i] == b);
    count = pick(is_over, count, i + 1);
    is_over |= i + 1 == limit;
  }
  return count;
}

INLINE void *find_byte(const void *start, size_t limit, byte wanted, byte end) {
  int last = -1;
  size_t count = span_until(start, limit, wanted, end, &last);
  return pointer_if(last == wanted, (const byte *)start + count);
}

size_t measure(const char *text, size_t limit) { return span_until(text, limit, 0, 0, &(int){0}); }

size_t strlen(const char *text) { return measure(text, UNLIMITED); }
size_t strnlen(const char *text, size_t limit) { return measure(text, limit); }
void *memchr(const void *start, int c, size_t size) { return find_byte(start, size, c, c); }
void *rawmemchr(const void *start, int c) { return (byte *)start + span_until(start, UNLIMITED, c, c, &(int){0}); }
char *strchr(const char *text, int c) { return find_byte(text, UNLIMITED, c, 0); }
char *strchrnul(const char *text, int c) { return (char *)text + span_until(text, UNLIMITED, c, 0, &(int){0}); }
EXPORT(index, strchr);

INLINE void *find_last(const void *start, size_t limit, byte wanted, bool is_text) {
  const byte *bytes = start;
  size_t at = 0;
  bool is_over = limit == 0, is_found = false;
  for (size_t i = 0; !ends_before(&is_over, bytes + i); i++) {
    bool is_here = !is_over & (bytes[i] == wanted);
    at = pick(is_here, i, at);
    is_found |= is_here;
    is_over |= (is_text & !bytes[i]) | (i + 1 == limit);
  }
  return pointer_if(is_found, bytes + at);
}

char *strrchr(const char *text, int c) { return find_last(text, UNLIMITED, c, true); }
EXPORT(rindex, strrchr);

void *memrchr(const void *start, int c, size_t size) {
  const byte *bytes = start;
  check_range(start, size);
  size_t at = 0;
  bool is_found = false;
  for (size_t i = __unmaze_each(size); i-- > 0 && !ends_before(&is_found, bytes + i);) {
    at = pick(is_found, at, i);
    is_found |= bytes[i] == (byte)c;
  }
  return pointer_if(is_found, bytes + at);
}

enum comparison { BYTES, TEXT, FOLDED_TEXT };

INLINE int compare(const byte *a, const byte *b, size_t limit, enum comparison kind) {
  int difference = 0;
  bool is_over = limit == 0;
  for (size_t i = 0; !ends_before_pair(&is_over, a + i, b + i); i++) {
    byte x = kind == FOLDED_TEXT ? to_lower(a[i]) : a[i], y = kind == FOLDED_TEXT ? to_lower(b[i]) : b[i];
    difference = pick(is_over, difference, x - y);
    is_over |= (x != y) | ((kind != BYTES) & (!x | !y)) | (i + 1 == limit);
  }
  return difference;
}

int memcmp(const void *a, const void *b, size_t size) {
  // All of both must be there, even past a difference.
  check_range(a, size);
  check_range(b, size);
  return compare(a, b, size, BYTES);
}
EXPORT(bcmp, memcmp);
EXPORT(__memcmpeq, memcmp);

int compare_text(const char *a, const char *b, size_t limit) { return compare((byte *)a, (byte *)b, limit, TEXT); }

int strcmp(const char *a, const char *b) { return compare_text(a, b, UNLIMITED); }
int strncmp(const char *a, const char *b, size_t limit) { return compare_text(a, b, limit); }
int strcasecmp(const char *a, const char *b) { return compare((byte *)a, (byte *)b, UNLIMITED, FOLDED_TEXT); }
int strncasecmp(const char *a, const char *b, size_t limit) {
  return compare((byte *)a, (byte *)b, limit, FOLDED_TEXT);
}
EXPORT(strcoll, strcmp);

static void *search(const byte *text, size_t limit, const byte *word, size_t length, enum comparison kind) {
  length = __unmaze_each(length);
  if (!length) return (void *)text;
  size_t at = 0;
  bool is_over = length > limit, is_found = false;
  for (size_t i = 0; !ends_before(&is_over, text + i); i++) {
    bool differs = is_over;
    for (size_t j = 0; j < length && !ends_before(&differs, text + i + j); j++)
      differs |= kind == FOLDED_TEXT ? to_lower(text[i + j]) != to_lower(word[j]) : text[i + j] != word[j];
    at = pick(differs, at, i);
    is_found |= !differs;
    is_over |= !differs | ((kind != BYTES) & !text[i]) | (i + length == limit);
  }
  return pointer_if(is_found, text + at);
}

char *strstr(const char *text, const char *word) {
  return search((byte *)text, UNLIMITED, (byte *)word, measure(word, UNLIMITED), TEXT);
}

char *strcasestr(const char *text, const char *word) {
  return search((byte *)text, UNLIMITED, (byte *)word, measure(word, UNLIMITED), FOLDED_TEXT);
}

void *memmem(const void *bytes, size_t size, const void *word, size_t length) {
  check_range(bytes, size);
  check_range(word, length);
  return search(bytes, size, word, length, BYTES);
}

/// How many bytes at the start of `text` are all in `set`, or all not. `*next` is the byte after them.
static size_t span(const char *text, const char *set, bool inside, char *next) {
  size_t set_size = __unmaze_each(measure(set, UNLIMITED)), count = 0;
  bool is_over = false;
  *next = 0;
  for (size_t i = 0; !ends_before(&is_over, text + i); i++) {
    bool is_member = false;
    for (size_t j = 0; j < set_size; j++) is_member |= text[i] == set[j];
    *next = pick(is_over, *next, text[i]);
    is_over |= (is_member != inside) | !text[i];
    count = pick(is_over, count, i + 1);
  }
  return count;
}

size_t strspn(const char *text, const char *set) { return span(text, set, true, &(char){0}); }
size_t strcspn(const char *text, const char *set) { return span(text, set, false, &(char){0}); }

char *strpbrk(const char *text, const char *set) {
  char next;
  size_t count = span(text, set, false, &next);
  return pointer_if(next, text + count);
}

/// Ends the first token of `text`, and returns what follows its separator, if it has one.
static char *cut_token(char *text, const char *separators, char **end) {
  char next;
  *end = text + __unmaze_each(span(text, separators, false, &next));
  if (!next) return NULL;
  **end = 0;
  return *end + 1;
}

char *strsep(char **rest, const char *separators) {
  char *token = *rest, *end;
  if (token) *rest = cut_token(token, separators, &end);
  return token;
}

static char *next_token(char *text, const char *separators, char **rest) {
  char next, *end;
  if (!text) text = *rest;
  text += __unmaze_each(span(text, separators, true, &next));
  *rest = text;
  if (!next) return NULL;
  char *after = cut_token(text, separators, &end);
  *rest = after ? after : end;
  return text;
}
EXPORT(strtok_r, next_token);
EXPORT(__strtok_r, next_token);

char *strtok(char *text, const char *separators) {
  static char *rest;
  return next_token(text, separators, &rest);
}

static char *copy_text(char *to, const char *from) {
  size_t length = measure(from, UNLIMITED);
  __builtin_memcpy(to, from, length + 1);
  return to + length;
}
EXPORT(stpcpy, copy_text);

static char *copy_padded(char *to, const char *from, size_t size) {
  size_t length = measure(from, size);
  check_range(to, size);
  __builtin_memcpy(to, from, length);
  __builtin_memset(to + length, 0, size - length);
  return to + length;
}
EXPORT(stpncpy, copy_padded);

char *strcpy(char *to, const char *from) { return copy_text(to, from), to; }
char *strncpy(char *to, const char *from, size_t size) { return copy_padded(to, from, size), to; }
char *strcat(char *to, const char *from) { return copy_text(to + measure(to, UNLIMITED), from), to; }

char *strncat(char *to, const char *from, size_t limit) {
  char *end = to + measure(to, UNLIMITED);
  size_t length = measure(from, limit);
  __builtin_memcpy(end, from, length);
  end[length] = 0;
  return to;
}

static size_t copy_truncated(char *to, const char *from, size_t size) {
  size_t length = measure(from, UNLIMITED);
  if (!size) return length;
  size_t kept = least(length, size - 1);
  __builtin_memcpy(to, from, kept);
  to[kept] = 0;
  return length;
}
EXPORT(strlcpy, copy_truncated);
EXPORT(strxfrm, copy_truncated);

size_t strlcat(char *to, const char *from, size_t size) {
  size_t length = measure(to, size);
  return length + copy_truncated(to + length, from, size - length);
}

char *duplicate(const char *text, size_t limit) {
  size_t length = measure(text, limit);
  char *copy = malloc(length + 1);
  if (!copy) return NULL;
  __builtin_memcpy(copy, text, length);
  copy[length] = 0;
  return copy;
}

char *strdup(const char *text) { return duplicate(text, UNLIMITED); }
char *strndup(const char *text, size_t limit) { return duplicate(text, limit); }
EXPORT(__strdup, strdup);

void *mempcpy(void *to, const void *from, size_t size) { return (byte *)__builtin_memcpy(to, from, size) + size; }
void bcopy(const void *from, void *to, size_t size) { __builtin_memmove(to, from, size); }
void bzero(void *start, size_t size) { __builtin_memset(start, 0, size); }
EXPORT(__mempcpy, mempcpy);
EXPORT(explicit_bzero, bzero);

void *memccpy(void *to, const void *from, int c, size_t size) {
  size_t count = span_until(from, size, c, c, &(int){0});
  __builtin_memcpy(to, from, count + (count < size));
  return pointer_if(count < size, (byte *)to + count + 1);
}

char *basename(const char *path) {
  char *slash = find_last(path, UNLIMITED, '/', true);
  return slash ? slash + 1 : (char *)path;
}

/// The length of a path without the slashes at its end, unless it has nothing else.
static size_t without_last_slashes(const char *path, size_t length) {
  while (length > 1 && path[length - 1] == '/') length--;
  return length;
}

/// POSIX's `basename`, which `<libgen.h>` chooses.
char *__xpg_basename(char *path) {
  if (!path || !*path) return ".";
  size_t length = without_last_slashes(path, __unmaze_each(measure(path, UNLIMITED)));
  if (path[length]) path[length] = 0;
  return length == 1 ? path : basename(path);
}

char *dirname(char *path) {
  size_t length = path ? without_last_slashes(path, __unmaze_each(measure(path, UNLIMITED))) : 0;
  while (length && path[length - 1] != '/') length--;
  if (!length) return ".";
  length = without_last_slashes(path, length);
  // POSIX lets just two slashes at the start mean something of their own.
  path[length == 1 && path[0] == '/' && path[1] == '/' && path[2] != '/' ? 2 : length] = 0;
  return path;
}

void *reallocarray(void *block, size_t count, size_t size) {
  size_t total;
  if (!__builtin_mul_overflow(count, size, &total)) return realloc(block, total);
  errno = ENOMEM;
  return NULL;
}
