// The files that a program can reach: its input, a few devices, and those that it makes itself.
#include "files.h"
#include <fcntl.h>

#define INPUT_PATH "/unmaze/input"

static struct file standard_input = {.path = "stdin", .awaits_input = true};
static struct file standard_output = {.path = "stdout", .kind = CONSOLE};
static struct file standard_error = {.path = "stderr", .kind = CONSOLE};
static struct file input = {.path = INPUT_PATH, .awaits_input = true};
static struct file null_device = {.path = "/dev/null", .kind = NULL_DEVICE, .next = &input};
static struct file random_device = {.path = "/dev/random", .kind = RANDOM_DEVICE, .next = &null_device};
static struct file urandom_device = {.path = "/dev/urandom", .kind = RANDOM_DEVICE, .next = &random_device};
static struct file *named_files = &urandom_device;

static struct opening standard_openings[] = {
    {&standard_input, O_RDONLY}, {&standard_output, O_WRONLY}, {&standard_error, O_WRONLY}};
struct opening *descriptors[DESCRIPTORS] = {&standard_openings[0], &standard_openings[1], &standard_openings[2]};

struct opening *opening_of(int descriptor) {
  struct opening *opening = (unsigned)descriptor < DESCRIPTORS ? descriptors[__unmaze_each(descriptor)] : NULL;
  if (!opening) errno = EBADF;
  return opening;
}

int add_descriptor(struct opening *opening, int lowest) {
  for (int descriptor = lowest; descriptor < DESCRIPTORS; descriptor++)
    if (!descriptors[descriptor]) return descriptors[descriptor] = opening, descriptor;
  return errno = EMFILE, -1;
}

int close_descriptor(int descriptor) {
  if (!opening_of(descriptor)) return -1;
  descriptors[descriptor] = NULL;
  return 0;
}

struct file *settle_file(struct file *file) {
  if (file->unflushed_by) __unmaze_unsupported("a look at a file for which a stream holds output that is not flushed");
  if (!file->awaits_input) return file;
  file->awaits_input = false;
  if (file == &standard_input && __unmaze_input_is_file()) return file;
  struct input bytes = __unmaze_input();
  file->data = (unsigned char *)bytes.data;
  file->size = bytes.size;
  return file;
}

/// Also finds a file that was removed.
static struct file *known_file(const char *path) {
  static const char *const standard_paths[] = {"/dev/stdin", "/dev/stdout", "/dev/stderr"};
  for (struct file *file = named_files; file; file = file->next)
    if ((file != &input || __unmaze_input_is_file()) && !compare_text(path, file->path, UNLIMITED)) return file;
  for (int i = 0; i < 3; i++)
    if (descriptors[i] && !compare_text(path, standard_paths[i], UNLIMITED)) return descriptors[i]->file;
  return NULL;
}

static char *fixed_copy(const char *text) {
  size_t length = __unmaze_fix(measure(text, UNLIMITED));
  char *copy = calloc(length + 1, 1);
  for (size_t i = 0; i < length; i++) copy[i] = __unmaze_fix(text[i]);
  return copy;
}

static _Noreturn void refuse(const char *path) {
  char message[256] = "the file ";
  size_t length = measure(message, UNLIMITED);
  for (; length < sizeof message - 1 && (message[length] = __unmaze_fix(*path)); length++) path++;
  __unmaze_unsupported(message);
}

struct file *find_file(const char *path) {
  struct file *file = known_file(path);
  if (!file && *path) refuse(path);
  return file && !file->is_removed ? file : (errno = ENOENT, NULL);
}

static int open_file(struct file *file, int flags) {
  struct opening *opening = malloc(sizeof *opening);
  *opening = (struct opening){file, flags};
  return add_descriptor(opening, 0);
}

static struct file *new_file(const char *path) {
  struct file *file = calloc(1, sizeof *file);
  file->path = path;
  return file;
}

void name_file(struct file *file, const char *path) {
  struct file *replaced = known_file(path), *absence = new_file(file->path);
  if (replaced == file) return;
  if (file == &input || file == &standard_input || file->kind != REGULAR || (replaced && replaced->kind != REGULAR))
    __unmaze_unsupported("the renaming of the input or of a device");
  if (replaced) replaced->is_removed = true;
  // The first file in the list that has a name is the one that counts.
  struct file **link = &named_files;
  while (*link != file) link = &(*link)->next;
  *link = file->next;
  absence->is_removed = true, absence->next = named_files;
  file->path = fixed_copy(path), file->next = absence;
  named_files = file;
}

int open_nameless(void) { return open_file(new_file(NULL), O_RDWR); }

int open_path(const char *path, int flags) {
  flags = __unmaze_each(flags);
  if (flags & (O_DIRECTORY | O_PATH)) __unmaze_unsupported("a directory");
  struct file *file = known_file(path);
  bool exists = file && !file->is_removed;
  // What an unknown file holds does not matter if the program starts it afresh.
  if ((flags & O_CREAT) && !exists && *path && (file || (flags & (O_TRUNC | O_EXCL)))) {
    file = new_file(fixed_copy(path));
    file->next = named_files;
    return open_file(named_files = file, flags);
  }
  if (!(file = find_file(path))) return -1;
  if ((flags & O_CREAT) && (flags & O_EXCL)) return errno = EEXIST, -1;
  if ((flags & O_TRUNC) && file->kind == REGULAR) resize_file(settle_file(file), 0);
  return open_file(file, flags);
}

void resize_file(struct file *file, size_t size) {
  size_t kept = __unmaze_each(least(file->size, size));
  if (size > file->capacity) {
    unsigned char *data = malloc(2 * size);
    if (kept) __builtin_memcpy(data, file->data, kept);
    if (file->capacity) free(file->data);
    file->data = data;
    file->capacity = 2 * size;
  }
  if (size > kept) __builtin_memset(file->data + kept, 0, size - kept);
  file->size = size;
}

ssize_t read_from(struct opening *opening, void *to, size_t size) {
  if ((opening->flags & O_ACCMODE) == O_WRONLY || opening->file->kind == CONSOLE) return errno = EBADF, -1;
  struct file *file = settle_file(opening->file);
  if (file->kind == RANDOM_DEVICE) return size = __unmaze_each(size), __unmaze_choose(to, size), size;
  if (!file->data) return 0;
  // One fork keeps the position concrete after a whole read. A short one is the last, and its size stays symbolic.
  size_t left = excess(file->size, opening->position);
  if (decide(size > left)) size = !__unmaze_is_symbolic(size) && size == 1 ? 0 : left;
  __builtin_memcpy(to, file->data + opening->position, size);
  opening->position += size;
  return size;
}

ssize_t write_to(struct opening *opening, const void *from, size_t size) {
  if ((opening->flags & O_ACCMODE) == O_RDONLY) return errno = EBADF, -1;
  struct file *file = opening->file;
  check_range(from, size);
  if (file->kind == REGULAR && (size = __unmaze_each(size))) {
    size_t old_size = __unmaze_each(settle_file(file)->size);
    size_t start = opening->flags & O_APPEND ? old_size : __unmaze_each(opening->position);
    opening->position = start + size;
    if (opening->position > old_size || !file->capacity) resize_file(file, old_size + excess(start + size, old_size));
    __builtin_memcpy(file->data + start, from, size);
  }
  if (file->path && file->kind <= CONSOLE) __unmaze_write(file->path, from, size);
  return size;
}

off_t seek_in(struct opening *opening, off_t offset, int whence) {
  if (opening->file->kind == CONSOLE) __unmaze_unsupported("the position in standard output or error");
  if (opening->file->kind != REGULAR) return 0;
  if (whence == SEEK_CUR) offset += opening->position;
  else if (whence == SEEK_END) offset += settle_file(opening->file)->size;
  else if (whence != SEEK_SET) return errno = EINVAL, -1;
  if (offset < 0) return errno = EINVAL, -1;
  return opening->position = offset;
}
