// Every way into the input.
#include "cases.h"
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <unistd.h>

static FILE *stream;
static FILE *opened(void) { return stream = fopen(path, "rb"); }

CASE(scattered, "AAAAAAAAAAAA") {
  char head[3], tail[4];
  struct iovec parts[] = {{head, sizeof head}, {tail, sizeof tail}};
  return readv(open(path, O_RDONLY), parts, 2) == 7 && is_magic(tail);
}

CASE(scattered_at_offset, "AAAAAAAAAAAA") {
  char word[4];
  struct iovec parts[] = {{word, 1}, {word + 1, 3}};
  return preadv(open(path, O_RDONLY), parts, 2, 5) == 4 && is_magic(word);
}

CASE(mapped_and_moved, "AAAAAAAAAAAA") {
  char *map = mmap(NULL, 12, PROT_READ, MAP_PRIVATE, open(path, O_RDONLY), 0);
  char *room = mmap(NULL, 4096, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  char *moved = mremap(map, 12, 12, MREMAP_MAYMOVE | MREMAP_FIXED, room);
  return moved != MAP_FAILED && is_magic(moved + 6);
}

CASE(size_by_lseek, "AAAA") { return lseek(open(path, O_RDONLY), -2, SEEK_END) == 771; }

CASE(size_by_ftell, "AAAA") { return fseek(opened(), 0, SEEK_END) == 0 && ftell(stream) == 913; }

CASE(size_by_fstatat, "AAAA") {
  struct stat status;
  return fstatat(AT_FDCWD, path, &status, 0) == 0 && status.st_size == 617;
}

CASE(size_by_statx, "AAAA") {
  struct statx status;
  return statx(AT_FDCWD, path, 0, STATX_BASIC_STATS, &status) == 0 && status.stx_size == 619;
}

CASE(end_of_file, "AAAA") {
  char bytes[5];
  return fread(bytes, 1, sizeof bytes, opened()) + 1 && !feof(stream);
}

CASE(offset_from_input, "\002AAAAAAAAAAAAAAAAAAAAlockAAAA") {
  char word[4] = {0};
  int offset = getc(opened()) & 31;
  fseek(stream, offset, SEEK_SET);
  return fread(word, 4, 1, stream) == 1 && is_magic(word);
}

CASE(whole_word, "AAAAAAAA") {
  getc(opened());
  int word = getw(stream);
  return is_magic(&word);
}

CASE(pushed_back, "AAAAAAAA") {
  char word[4];
  int first = getc(opened());
  ungetc(first ^ 0x55, stream);
  for (int i = 0; i < 4; i++) word[i] = getc(stream);
  return is_magic(word);
}

CASE(inlined_after_seek, "AAAAAAAAAAAAAAAAAAAAAAAA") {
  static char buffer[8];
  char word[4];
  setvbuf(opened(), buffer, _IOFBF, sizeof buffer);
  getc_unlocked(stream);
  fseek(stream, 14, SEEK_SET);
  for (int i = 0; i < 4; i++) word[i] = getc_unlocked(stream);
  return is_magic(word);
}

CASE(unbuffered, "AAAAAAAA") {
  char word[4];
  setvbuf(opened(), NULL, _IONBF, 0);
  for (int i = 0; i < 4; i++) word[i] = fgetc(stream);
  return is_magic(word);
}

CASE(line_length, "AAAAAAAAAAAAAAAAAAAAAAAA") {
  static char *line;
  size_t capacity = 0;
  return getdelim(&line, &capacity, ';', opened()) == 17 && getc(stream) != EOF;
}

CASE(another_line, "one\n") {
  char line[16];
  return fgets(line, sizeof line, opened()) && fgets(line, sizeof line, stream);
}

CASE(scanned_stream, "7 8\nword") {
  int a, b;
  char word[8] = {0};
  return fscanf(opened(), "%d%d", &a, &b) == 2 && a * 3 - b == 1000003 && fscanf(stream, "%4s", word) == 1 &&
         is_magic(word);
}

CASE(memory_stream, "AAAAAAAAAAAAAAAA") {
  char word[4];
  stream = fmemopen(text() + 2, 14, "r");
  getc(stream);
  fseek(stream, 5, SEEK_SET);
  word[0] = getc(stream);
  return fread(word + 1, 1, 3, stream) == 3 && is_magic(word);
}

CASE(written_copy, "AAAAAAAA") {
  char word[4];
  int copy = memfd_create("copy", 0);
  return write(copy, text(), 8) == 8 && pread(copy, word, 4, 3) == 4 && is_magic(word);
}

CASE(streamed_copy, "AAAAAAAA") {
  char word[8];
  stream = tmpfile();
  fwrite(text(), 8, 1, stream);
  rewind(stream);
  return fread(word, 1, 8, stream) == 8 && is_magic(word + 4);
}
