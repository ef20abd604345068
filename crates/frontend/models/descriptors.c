// The system calls on descriptors, paths and mappings.
#include "files.h"
#include <fcntl.h>
#include <stdarg.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <unistd.h>

enum { PAGE = 4096 };

int open(const char *path, int flags, ...) { return open_path(path, flags); }
int creat(const char *path, mode_t mode) { return open_path(path, O_WRONLY | O_CREAT | O_TRUNC); }
int close(int descriptor) { return close_descriptor(descriptor); }
EXPORT(open64, open);
EXPORT(__open_2, open);
EXPORT(__open64_2, open);
EXPORT(creat64, creat);

int openat(int directory, const char *path, int flags, ...) {
  if (directory != AT_FDCWD && *path != '/') __unmaze_unsupported("a directory");
  return open_path(path, flags);
}
EXPORT(openat64, openat);

int mkstemp(char *path) {
  static unsigned made;
  size_t length = __unmaze_each(measure(path, UNLIMITED));
  if (length < 6 || compare_text(path + length - 6, "XXXXXX", 6)) return errno = EINVAL, -1;
  for (unsigned i = 1, rest = made++; i <= 6; i++, rest /= 26) path[length - i] = 'a' + rest % 26;
  return open_path(path, O_RDWR | O_CREAT | O_EXCL);
}
EXPORT(mkstemp64, mkstemp);

/// An opening whose position is the one that the real system would have.
static struct opening *positioned(int descriptor) {
  struct opening *opening = opening_of(descriptor);
  if (opening && opening->is_read_ahead) __unmaze_unsupported("a descriptor from which a stream has read ahead");
  return opening;
}

ssize_t read(int descriptor, void *to, size_t size) {
  struct opening *opening = positioned(descriptor);
  return opening ? read_from(opening, to, size) : -1;
}

ssize_t write(int descriptor, const void *from, size_t size) {
  struct opening *opening = positioned(descriptor);
  return opening ? write_to(opening, from, size) : -1;
}

off_t lseek(int descriptor, off_t offset, int whence) {
  struct opening *opening = whence == SEEK_CUR ? positioned(descriptor) : opening_of(descriptor);
  if (!opening) return -1;
  opening->is_read_ahead = false;
  return seek_in(opening, offset, whence);
}
EXPORT(lseek64, lseek);

/// Makes a second opening of the same file, at `offset`.
static bool open_at_offset(int descriptor, off_t offset, struct opening *second) {
  struct opening *opening = opening_of(descriptor);
  return opening && (*second = *opening, seek_in(second, offset, SEEK_SET) >= 0);
}

ssize_t pread(int descriptor, void *to, size_t size, off_t offset) {
  struct opening opening;
  return open_at_offset(descriptor, offset, &opening) ? read_from(&opening, to, size) : -1;
}
EXPORT(pread64, pread);

ssize_t pwrite(int descriptor, const void *from, size_t size, off_t offset) {
  struct opening opening;
  return open_at_offset(descriptor, offset, &opening) ? write_to(&opening, from, size) : -1;
}
EXPORT(pwrite64, pwrite);

static ssize_t transfer_parts(int descriptor, const struct iovec *parts, int count, bool is_read) {
  struct opening *opening = positioned(descriptor);
  if (!opening) return -1;
  ssize_t total = 0;
  for (int i = 0; i < count; i++) {
    struct iovec part = parts[i];
    ssize_t done =
        is_read ? read_from(opening, part.iov_base, part.iov_len) : write_to(opening, part.iov_base, part.iov_len);
    if (done < 0) return -1;
    total += done;
    if (done != part.iov_len) break;
  }
  return total;
}

ssize_t readv(int descriptor, const struct iovec *parts, int count) {
  return transfer_parts(descriptor, parts, count, true);
}
ssize_t writev(int descriptor, const struct iovec *parts, int count) {
  return transfer_parts(descriptor, parts, count, false);
}

int dup(int descriptor) {
  struct opening *opening = opening_of(descriptor);
  return opening ? add_descriptor(opening, 0) : -1;
}

int dup2(int descriptor, int copy) {
  struct opening *opening = opening_of(descriptor);
  if (!opening || (unsigned)copy >= DESCRIPTORS) return errno = EBADF, -1;
  descriptors[__unmaze_each(copy)] = opening;
  return copy;
}

int fcntl(int descriptor, int command, ...) {
  struct opening *opening = opening_of(descriptor);
  if (!opening) return -1;
  if (command == F_SETFD) return 0;
  // The kernel adds its own O_LARGEFILE, which the headers define as zero.
  if (command == F_GETFL) return (opening->flags & (O_ACCMODE | O_APPEND | O_NONBLOCK)) | 0100000;
  if (command != F_SETFL && command != F_DUPFD && command != F_DUPFD_CLOEXEC)
    __unmaze_unsupported("this command of fcntl");
  va_list arguments;
  va_start(arguments, command);
  int argument = __unmaze_each(va_arg(arguments, int));
  va_end(arguments);
  if (command != F_SETFL)
    return (unsigned)argument < DESCRIPTORS ? add_descriptor(opening, argument) : (errno = EINVAL, -1);
  opening->flags = (opening->flags & O_ACCMODE) | (argument & (O_APPEND | O_NONBLOCK));
  return 0;
}
EXPORT(fcntl64, fcntl);

int isatty(int descriptor) {
  if (opening_of(descriptor)) errno = ENOTTY;
  return 0;
}

int fsync(int descriptor) { return opening_of(descriptor) ? 0 : -1; }
EXPORT(fdatasync, fsync);

int ftruncate(int descriptor, off_t size) {
  struct opening *opening = opening_of(descriptor);
  if (!opening) return -1;
  if (size < 0 || opening->file->kind != REGULAR || (opening->flags & O_ACCMODE) == O_RDONLY) return errno = EINVAL, -1;
  resize_file(settle_file(opening->file), __unmaze_each(size));
  return 0;
}
EXPORT(ftruncate64, ftruncate);

static int describe(struct file *file, struct stat *status) {
  if (!file) return -1;
  mode_t type = file->kind == REGULAR ? S_IFREG : file->kind == CONSOLE ? S_IFIFO : S_IFCHR;
  __builtin_memset(status, 0, sizeof *status);
  status->st_ino = (uintptr_t)file;
  status->st_mode = type | 0644;
  status->st_nlink = 1;
  status->st_size = settle_file(file)->size;
  status->st_blksize = PAGE;
  status->st_blocks = (file->size + PAGE - 1) / PAGE * (PAGE / 512);
  return 0;
}

int stat(const char *path, struct stat *status) { return describe(find_file(path), status); }
EXPORT(stat64, stat);
EXPORT(lstat, stat);
EXPORT(lstat64, stat);

int fstat(int descriptor, struct stat *status) {
  struct opening *opening = opening_of(descriptor);
  return describe(opening ? opening->file : NULL, status);
}
EXPORT(fstat64, fstat);

int access(const char *path, int mode) { return !find_file(path) ? -1 : mode & X_OK ? (errno = EACCES, -1) : 0; }

int unlink(const char *path) {
  struct file *file = find_file(path);
  if (!file) return -1;
  if (file->kind != REGULAR) __unmaze_unsupported("the removal of a device");
  file->is_removed = true;
  return 0;
}
EXPORT(remove, unlink);

int rename(const char *path, const char *new_path) {
  struct file *file = find_file(path);
  if (!file || !*new_path) return errno = ENOENT, -1;
  return name_file(file, new_path), 0;
}

/// A mapping is a heap block of whole pages.
static struct mapping {
  struct mapping *next;
  void *start;
  size_t pages;
} *mappings;

INLINE size_t pages_of(size_t size) { return __unmaze_each((size + PAGE - 1) / PAGE); }

void *mmap(void *hint, size_t size, int protection, int flags, int descriptor, off_t offset) {
  if (!size || offset % PAGE) return errno = EINVAL, MAP_FAILED;
  if ((flags & MAP_FIXED) || protection == PROT_NONE) __unmaze_unsupported("a mapping that is fixed or has no access");
  struct opening opening = {0};
  if (!(flags & MAP_ANONYMOUS)) {
    if (!open_at_offset(descriptor, offset, &opening)) return MAP_FAILED;
    if ((opening.flags & O_ACCMODE) == O_WRONLY) return errno = EACCES, MAP_FAILED;
    if (opening.file->kind != REGULAR) return errno = ENODEV, MAP_FAILED;
    if ((flags & MAP_SHARED) && (protection & PROT_WRITE)) __unmaze_unsupported("a shared mapping that can be written");
  }
  struct mapping *mapping = malloc(sizeof *mapping);
  size_t pages = pages_of(size);
  *mapping = (struct mapping){mappings, calloc(pages, PAGE), pages};
  if (!mapping->start) return errno = ENOMEM, MAP_FAILED;
  mappings = mapping;
  if (opening.file) read_from(&opening, mapping->start, pages * PAGE);
  return mapping->start;
}
EXPORT(mmap64, mmap);

int munmap(void *start, size_t size) {
  for (struct mapping **link = &mappings; *link; link = &(*link)->next) {
    if ((*link)->start != start || (*link)->pages != pages_of(size)) continue;
    *link = (*link)->next;
    free(start);
    return 0;
  }
  __unmaze_unsupported("munmap of other than one whole mapping");
}

int madvise(void *start, size_t size, int advice) {
  if (advice > MADV_WILLNEED) __unmaze_unsupported("advice that changes a mapping");
  return 0;
}

int posix_fadvise(int descriptor, off_t offset, off_t size, int advice) { return 0; }
EXPORT(posix_fadvise64, posix_fadvise);

int getpagesize(void) { return PAGE; }

long sysconf(int name) {
  if (name != _SC_PAGESIZE) __unmaze_unsupported("sysconf, other than for the size of a page");
  return PAGE;
}
