// `FILE`: streams with no buffers, so that glibc's inlined `getc` and `putc` always call `__uflow` and `__overflow`.
#include "files.h"
#include <fcntl.h>

#undef fread_unlocked
#undef fwrite_unlocked

struct stream {
  /// Only `_flags` and `_fileno` are in use.
  FILE file;
  /// As `open` takes it.
  int access;
  bool is_allocated;
  bool is_unbuffered;
  unsigned pushed_count;
  unsigned char pushed[64];
};

static struct stream standard_input = {{._fileno = 0}, O_RDONLY};
static struct stream standard_output = {{._fileno = 1}, O_WRONLY};
static struct stream standard_error = {{._fileno = 2}, O_WRONLY, .is_unbuffered = true};
FILE *stdin = &standard_input.file, *stdout = &standard_output.file, *stderr = &standard_error.file;

INLINE struct stream *stream_of(FILE *file) { return (struct stream *)file; }

static void flush(FILE *file) {
  struct opening *opening = file->_fileno >= 0 ? descriptors[file->_fileno] : NULL;
  if (opening && opening->file->unflushed_by == file) opening->file->unflushed_by = NULL;
}

/// Begins an operation, which the `forbidden` access mode does not allow.
static struct opening *begin(FILE *file, int forbidden) {
  struct opening *opening = opening_of(file->_fileno);
  if (opening && stream_of(file)->access != forbidden) return flush(file), opening;
  file->_flags |= _IO_ERR_SEEN;
  return errno = EBADF, NULL;
}

/// Returns -1 for a mode that is none.
static int flags_of(const char *mode) {
  int flags = *mode == 'r' ? O_RDONLY : *mode == 'w' ? O_WRONLY | O_CREAT | O_TRUNC : O_WRONLY | O_CREAT | O_APPEND;
  if (*mode != 'r' && *mode != 'w' && *mode != 'a') return errno = EINVAL, -1;
  while (*++mode) {
    if (*mode == '+') flags = (flags & ~O_ACCMODE) | O_RDWR;
    if (*mode == 'x') flags |= O_EXCL;
  }
  return __unmaze_each(flags);
}

static FILE *new_stream(int descriptor, int flags) {
  if (descriptor < 0) return NULL;
  struct stream *stream = calloc(1, sizeof *stream);
  stream->file._fileno = descriptor;
  stream->access = flags & O_ACCMODE;
  stream->is_allocated = true;
  struct opening *opening = descriptors[descriptor];
  if ((flags & O_APPEND) && stream->access == O_WRONLY && opening->file->kind == REGULAR) seek_in(opening, 0, SEEK_END);
  return &stream->file;
}

FILE *fopen(const char *path, const char *mode) {
  int flags = flags_of(mode);
  return flags < 0 ? NULL : new_stream(open_path(path, flags), flags);
}
EXPORT(fopen64, fopen);

FILE *fdopen(int descriptor, const char *mode) {
  int flags = flags_of(mode);
  struct opening *opening = flags < 0 ? NULL : opening_of(descriptor);
  if (!opening) return NULL;
  int access = opening->flags & O_ACCMODE;
  if (access != O_RDWR && access != (flags & O_ACCMODE)) return errno = EINVAL, NULL;
  opening->flags |= flags & O_APPEND;
  return new_stream(__unmaze_each(descriptor), flags);
}

FILE *freopen(const char *path, const char *mode, FILE *file) {
  flush(file);
  int flags = flags_of(mode), descriptor = file->_fileno;
  if (flags < 0) return NULL;
  if (path) {
    int opened = open_path(path, flags);
    if (opened < 0) return close_descriptor(descriptor), NULL;
    if (descriptor < 0) file->_fileno = opened;
    else if (opened != descriptor) descriptors[descriptor] = descriptors[opened], close_descriptor(opened);
  } else if ((flags & O_ACCMODE) != stream_of(file)->access) {
    __unmaze_unsupported("freopen that changes the access of a stream");
  }
  file->_flags = stream_of(file)->pushed_count = 0;
  stream_of(file)->access = flags & O_ACCMODE;
  return file;
}
EXPORT(freopen64, freopen);

FILE *tmpfile(void) { return new_stream(open_nameless(), O_RDWR); }
EXPORT(tmpfile64, tmpfile);

FILE *fmemopen(void *bytes, size_t size, const char *mode) {
  if (flags_of(mode) != O_RDONLY || !bytes) __unmaze_unsupported("fmemopen, other than for reading");
  FILE *stream = new_stream(open_nameless(), O_RDONLY);
  if (!stream) return NULL;
  struct file *file = descriptors[stream->_fileno]->file;
  file->data = bytes, file->size = size;
  return stream;
}

int fclose(FILE *file) {
  flush(file);
  int result = close_descriptor(file->_fileno);
  if (stream_of(file)->is_allocated) free(file);
  else file->_fileno = -1;
  return result;
}

int fflush(FILE *file) {
  if (file) return flush(file), 0;
  for (int i = 0; i < DESCRIPTORS; i++)
    if (descriptors[i] && descriptors[i]->file->unflushed_by) descriptors[i]->file->unflushed_by = NULL;
  return 0;
}

int setvbuf(FILE *file, char *buffer, int mode, size_t size) {
  stream_of(file)->is_unbuffered = mode == _IONBF;
  return 0;
}

void setbuf(FILE *file, char *buffer) { stream_of(file)->is_unbuffered = !buffer; }
void setlinebuf(FILE *file) { stream_of(file)->is_unbuffered = false; }

static size_t read_stream(FILE *file, unsigned char *to, size_t size) {
  struct stream *stream = stream_of(file);
  struct opening *opening = begin(file, O_WRONLY);
  if (!opening) return 0;
  size_t got = 0;
  while (stream->pushed_count && got < size) to[got++] = stream->pushed[--stream->pushed_count];
  if (file->_flags & _IO_EOF_SEEN) return got;
  ssize_t rest = read_from(opening, to + got, size - got);
  if (rest < 0) return file->_flags |= _IO_ERR_SEEN, got;
  opening->is_read_ahead = !stream->is_unbuffered;
  if (decide(got + rest != size)) return file->_flags |= _IO_EOF_SEEN, got + rest;
  return size;
}

size_t fread(void *to, size_t size, size_t count, FILE *file) {
  size_t got = read_stream(file, to, size * count);
  return decide(got == size * count) ? pick(size, count, 0) : got / size;
}

int take_byte(FILE *file) {
  unsigned char byte;
  return read_stream(file, &byte, 1) ? byte : EOF;
}

int put_back(int c, FILE *file) {
  struct stream *stream = stream_of(file);
  if (c == EOF) return EOF;
  if (stream->pushed_count == sizeof stream->pushed) __unmaze_unsupported("more than 64 calls of ungetc in a row");
  file->_flags &= ~_IO_EOF_SEEN;
  return stream->pushed[stream->pushed_count++] = c;
}

int fgetc(FILE *file) { return take_byte(file); }
int getchar(void) { return take_byte(stdin); }
int ungetc(int c, FILE *file) { return put_back(c, file); }

char *fgets(char *line, int size, FILE *file) {
  if (size <= 0) return NULL;
  int length = 0;
  while (length < size - 1) {
    unsigned char byte;
    if (!read_stream(file, &byte, 1)) {
      if (!length) return NULL;
      break;
    }
    line[length++] = byte;
    if (byte == '\n') break;
  }
  line[length] = 0;
  return line;
}

static ssize_t read_until(char **line, size_t *capacity, int delimiter, FILE *file) {
  if (!line || !capacity) return errno = EINVAL, -1;
  // The sizes are glibc's, since they decide which later accesses are out of bounds.
  if (!*line || !*capacity) *line = malloc(*capacity = 120);
  size_t length = 0, old_capacity = *capacity;
  for (unsigned char byte; read_stream(file, &byte, 1);) {
    if (length + 2 > *capacity)
      *line = realloc(*line, *capacity = pick(length + 2 > 2 * old_capacity, length + 2, 2 * old_capacity));
    (*line)[length++] = byte;
    if (byte == (unsigned char)delimiter) break;
  }
  if (!length) return -1;
  (*line)[length] = 0;
  return length;
}
EXPORT(getdelim, read_until);
EXPORT(__getdelim, read_until);

ssize_t getline(char **line, size_t *capacity, FILE *file) { return read_until(line, capacity, '\n', file); }

bool is_console(FILE *file) {
  struct opening *opening = file->_fileno >= 0 ? descriptors[file->_fileno] : NULL;
  return opening && (opening->file->kind == CONSOLE || opening->file->kind == NULL_DEVICE);
}

bool write_stream(FILE *file, const void *from, size_t size) {
  struct opening *opening = begin(file, O_RDONLY);
  if (!opening) return false;
  if (write_to(opening, from, size) == -1) return file->_flags |= _IO_ERR_SEEN, false;
  if (opening->file->kind == REGULAR && !stream_of(file)->is_unbuffered) opening->file->unflushed_by = file;
  return true;
}

size_t fwrite(const void *from, size_t size, size_t count, FILE *file) {
  return write_stream(file, from, size * count) ? pick(size, count, 0) : 0;
}

static int put_byte(int c, FILE *file) {
  unsigned char byte = c;
  return write_stream(file, &byte, 1) ? byte : EOF;
}

int fputc(int c, FILE *file) { return put_byte(c, file); }
int putchar(int c) { return put_byte(c, stdout); }
int __overflow(FILE *file, int c) { return put_byte(c, file); }
int fputs(const char *text, FILE *file) { return write_stream(file, text, measure(text, UNLIMITED)) ? 1 : EOF; }

int puts(const char *text) {
  size_t length = measure(text, UNLIMITED);
  return write_stream(stdout, text, length) && write_stream(stdout, "\n", 1) ? length + 1 : EOF;
}

static int seek_stream(FILE *file, long offset, int whence) {
  struct opening *opening = opening_of(file->_fileno);
  flush(file);
  if (whence == SEEK_CUR) offset -= stream_of(file)->pushed_count;
  if (!opening || seek_in(opening, offset, whence) < 0) return -1;
  stream_of(file)->pushed_count = 0;
  file->_flags &= ~_IO_EOF_SEEN;
  return 0;
}

static long tell(FILE *file) {
  struct opening *opening = opening_of(file->_fileno);
  return opening ? seek_in(opening, 0, SEEK_CUR) - stream_of(file)->pushed_count : -1;
}

void rewind(FILE *file) { seek_stream(file, 0, SEEK_SET), file->_flags = 0; }
int fgetpos(FILE *file, fpos_t *position) { return (position->__pos = tell(file)) < 0 ? -1 : 0; }
int fsetpos(FILE *file, const fpos_t *position) { return seek_stream(file, position->__pos, SEEK_SET); }
EXPORT(fseek, seek_stream);
EXPORT(fseeko, seek_stream);
EXPORT(fseeko64, seek_stream);
EXPORT(ftell, tell);
EXPORT(ftello, tell);
EXPORT(ftello64, tell);
EXPORT(fgetpos64, fgetpos);
EXPORT(fsetpos64, fsetpos);

int feof(FILE *file) { return (file->_flags & _IO_EOF_SEEN) != 0; }
int ferror(FILE *file) { return (file->_flags & _IO_ERR_SEEN) != 0; }
void clearerr(FILE *file) { file->_flags = 0; }
int fileno(FILE *file) { return file->_fileno; }

void flockfile(FILE *file) {}
void funlockfile(FILE *file) {}

EXPORT(getc, fgetc);
EXPORT(_IO_getc, fgetc);
EXPORT(__uflow, fgetc);
EXPORT(getc_unlocked, fgetc);
EXPORT(putc, fputc);
EXPORT(_IO_putc, fputc);
EXPORT(putc_unlocked, fputc);

#define ALSO_UNLOCKED(name) EXPORT(name##_unlocked, name)
ALSO_UNLOCKED(clearerr);
ALSO_UNLOCKED(feof);
ALSO_UNLOCKED(ferror);
ALSO_UNLOCKED(fflush);
ALSO_UNLOCKED(fgetc);
ALSO_UNLOCKED(fgets);
ALSO_UNLOCKED(fileno);
ALSO_UNLOCKED(fputc);
ALSO_UNLOCKED(fputs);
ALSO_UNLOCKED(fread);
ALSO_UNLOCKED(fwrite);
ALSO_UNLOCKED(getchar);
ALSO_UNLOCKED(putchar);
