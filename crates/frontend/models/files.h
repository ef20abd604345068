// The small file system, and the descriptors and streams on it.
#pragma once
#include "model.h"
#include <stdio.h>
#include <sys/types.h>

#ifdef __cplusplus
extern "C" {
#endif

enum file_kind {
  REGULAR,
  /// Standard output or error: what goes there cannot come back.
  CONSOLE,
  NULL_DEVICE,
  RANDOM_DEVICE,
};

struct file {
  struct file *next;
  const char *path;
  enum file_kind kind;
  bool is_removed;
  /// Whether it stands for the input, and has not asked the executor for that yet.
  bool awaits_input;
  unsigned char *data;
  /// Only the input's can be symbolic.
  size_t size;
  /// Zero while the data is not ours to change.
  size_t capacity;
  /// Our streams have no buffers. This is the one whose real buffer would still hold output for the file.
  const FILE *unflushed_by;
};

/// What `open` makes, and duplicates of a descriptor share.
struct opening {
  struct file *file;
  int flags;
  size_t position;
  /// Whether a real stream would have read further than `position`.
  bool is_read_ahead;
};

enum { DESCRIPTORS = 1024 };
extern struct opening *descriptors[DESCRIPTORS] SHARED(descriptors);

// Those that can fail set `errno`.

struct opening *opening_of(int descriptor) SHARED(opening_of);
struct file *find_file(const char *path) SHARED(find_file);
/// Gives a file another name, in place of any file that had it.
void name_file(struct file *, const char *path) SHARED(name_file);
int open_path(const char *path, int flags) SHARED(open_path);
/// Opens a new file that has no name.
int open_nameless(void) SHARED(open_nameless);
/// Gives an opening the lowest free descriptor from `lowest` on.
int add_descriptor(struct opening *, int lowest) SHARED(add_descriptor);
int close_descriptor(int descriptor) SHARED(close_descriptor);
/// Makes the file's size and data ready to be looked at.
struct file *settle_file(struct file *) SHARED(settle_file);
void resize_file(struct file *, size_t size) SHARED(resize_file);
ssize_t read_from(struct opening *, void *to, size_t size) SHARED(read_from);
ssize_t write_to(struct opening *, const void *from, size_t size) SHARED(write_to);
off_t seek_in(struct opening *, off_t offset, int whence) SHARED(seek_in);

/// Whether the program can never see what it writes to the stream.
bool is_console(FILE *) SHARED(is_console);
bool write_stream(FILE *, const void *from, size_t size) SHARED(write_stream);
int take_byte(FILE *) SHARED(take_byte);
int put_back(int c, FILE *) SHARED(put_back);

#ifdef __cplusplus
}
#endif
