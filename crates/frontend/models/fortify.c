// What `_FORTIFY_SOURCE` calls in place of the plain functions. `room` is the size that the compiler saw.
#include "model.h"
#include <stdio.h>
#include <string.h>
#include <unistd.h>

static void check(size_t size, size_t room) {
  if (size > room) __unmaze_fault("out-of-bounds", "_FORTIFY_SOURCE finds that a call may write past its buffer");
}

/// Defines `__NAME_chk`, which has `room` among its parameters.
#define CHECKED(Result, name, parameters, size, ...)                                                                   \
  Result __##name##_chk parameters { return check(size, room), name(__VA_ARGS__); }

CHECKED(void *, memcpy, (void *to, const void *from, size_t size, size_t room), size, to, from, size)
CHECKED(void *, mempcpy, (void *to, const void *from, size_t size, size_t room), size, to, from, size)
CHECKED(void *, memmove, (void *to, const void *from, size_t size, size_t room), size, to, from, size)
CHECKED(void *, memset, (void *to, int c, size_t size, size_t room), size, to, c, size)
CHECKED(void, explicit_bzero, (void *to, size_t size, size_t room), size, to, size)
CHECKED(char *, strcpy, (char *to, const char *from, size_t room), strlen(from) + 1, to, from)
CHECKED(char *, stpcpy, (char *to, const char *from, size_t room), strlen(from) + 1, to, from)
CHECKED(char *, strncpy, (char *to, const char *from, size_t size, size_t room), size, to, from, size)
CHECKED(char *, stpncpy, (char *to, const char *from, size_t size, size_t room), size, to, from, size)
CHECKED(char *, strcat, (char *to, const char *from, size_t room), strlen(to) + strlen(from) + 1, to, from)
CHECKED(char *, strncat, (char *to, const char *from, size_t limit, size_t room), strlen(to) + strnlen(from, limit) + 1,
        to, from, limit)
CHECKED(ssize_t, read, (int descriptor, void *to, size_t size, size_t room), size, descriptor, to, size)
CHECKED(ssize_t, pread, (int descriptor, void *to, size_t size, off_t offset, size_t room), size, descriptor, to, size,
        offset)
CHECKED(size_t, fread, (void *to, size_t room, size_t size, size_t count, FILE *file), size *count, to, size, count,
        file)
EXPORT(__pread64_chk, __pread_chk);
EXPORT(__fread_unlocked_chk, __fread_chk);

/// This one fails only on a line that really is too long.
char *__fgets_chk(char *line, size_t room, int size, FILE *file) {
  if (size <= 0 || size <= room) return fgets(line, size, file);
  size_t length = 0;
  for (int c = 0; c != '\n' && (c = getc(file)) != EOF; line[length++] = c) check(length + 2, room);
  return length ? (line[length] = 0, line) : NULL;
}
EXPORT(__fgets_unlocked_chk, __fgets_chk);

long __fdelt_chk(long descriptor) { return check(descriptor, FD_SETSIZE - 1), descriptor / NFDBITS; }
