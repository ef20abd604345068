// The texts of error numbers, and the functions that print them.
#include "format.h"

static const char *const descriptions[] = {
    [0] = "Success",
    [EPERM] = "Operation not permitted",
    [ENOENT] = "No such file or directory",
    [ESRCH] = "No such process",
    [EINTR] = "Interrupted system call",
    [EIO] = "Input/output error",
    [ENXIO] = "No such device or address",
    [E2BIG] = "Argument list too long",
    [ENOEXEC] = "Exec format error",
    [EBADF] = "Bad file descriptor",
    [ECHILD] = "No child processes",
    [EAGAIN] = "Resource temporarily unavailable",
    [ENOMEM] = "Cannot allocate memory",
    [EACCES] = "Permission denied",
    [EFAULT] = "Bad address",
    [EBUSY] = "Device or resource busy",
    [EEXIST] = "File exists",
    [ENODEV] = "No such device",
    [ENOTDIR] = "Not a directory",
    [EISDIR] = "Is a directory",
    [EINVAL] = "Invalid argument",
    [EMFILE] = "Too many open files",
    [ENOTTY] = "Inappropriate ioctl for device",
    [EFBIG] = "File too large",
    [ENOSPC] = "No space left on device",
    [ESPIPE] = "Illegal seek",
    [EROFS] = "Read-only file system",
    [EPIPE] = "Broken pipe",
    [EDOM] = "Numerical argument out of domain",
    [ERANGE] = "Numerical result out of range",
    [EDEADLK] = "Resource deadlock avoided",
    [ENAMETOOLONG] = "File name too long",
    [ENOSYS] = "Function not implemented",
    [ENODATA] = "No data available",
    [EPROTO] = "Protocol error",
    [EBADMSG] = "Bad message",
    [EOVERFLOW] = "Value too large for defined data type",
    [EILSEQ] = "Invalid or incomplete multibyte or wide character",
    [EMSGSIZE] = "Message too long",
    [ENOTSUP] = "Operation not supported",
    [ENOBUFS] = "No buffer space available",
    [ETIMEDOUT] = "Connection timed out",
    [ECANCELED] = "Operation canceled",
};

const char *describe_error(int error) {
  static _Thread_local char unknown[32];
  if (error < 0 || error > EHWPOISON) return print_text(unknown, sizeof unknown, "Unknown error %d", error), unknown;
  const char *description = error < COUNT_OF(descriptions) ? descriptions[__unmaze_each(error)] : NULL;
  if (!description) __unmaze_unsupported("the text of this error number");
  return description;
}

char *strerror(int error) { return (char *)describe_error(error); }
char *strerror_r(int error, char *text, size_t room) { return (char *)describe_error(error); }

int __xpg_strerror_r(int error, char *text, size_t room) {
  if (snprintf(text, room, "%s", describe_error(error)) >= room) return ERANGE;
  return error < 0 || error > EHWPOISON ? EINVAL : 0;
}

void perror(const char *subject) {
  if (subject && __unmaze_example(*subject)) fprintf(stderr, "%s: ", subject);
  fprintf(stderr, "%m\n");
}

/// The models do not know the program's name, so these lines lack it.
static void report(const char *format, va_list arguments, bool names_error) {
  if (format) print_to_stream(stderr, format, arguments, false);
  fprintf(stderr, !names_error ? "\n" : format ? ": %m\n" : "%m\n");
}

#define REPORT(format, names_error)                                                                                    \
  va_list arguments;                                                                                                   \
  va_start(arguments, format);                                                                                         \
  report(format, arguments, names_error);                                                                              \
  va_end(arguments)

void warn(const char *format, ...) { REPORT(format, true); }
void warnx(const char *format, ...) { REPORT(format, false); }
void err(int status, const char *format, ...) {
  REPORT(format, true);
  exit(status);
}
void errx(int status, const char *format, ...) {
  REPORT(format, false);
  exit(status);
}

void error(int status, int number, const char *format, ...) {
  int saved = errno;
  errno = number;
  REPORT(format, number);
  errno = saved;
  if (status) exit(status);
}
