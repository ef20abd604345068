// Random operations on a stream and on a descriptor, and then the rest of the file system.
#include "draw.h"
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

static void use_stream(FILE *file) {
  char bytes[16] = {0}, *line = NULL;
  size_t capacity = 0;
  int c, size = draw(12);
  switch (draw(7)) {
  case 0:
    fseek(file, 0, SEEK_CUR);
    fputs(draw_text("abc\n", 12), file), putc_unlocked('x', file), fflush(file);
    break;
  case 1: printf("%zu %s", fread(bytes, 1 + draw(3), size / 3, file), bytes); break;
  case 2: printf("%s", fgets(bytes, size + 1, file) ? bytes : "none"); break;
  case 3: printf("%zd", getline(&line, &capacity, file)); break;
  case 4: printf("%d", fseek(file, size - 8, draw(3))); break;
  case 5: c = getc_unlocked(file), printf("%d %d", c, ungetc(c, file)); break;
  case 6: clearerr(file); break;
  }
  printf(" at %ld, %d\n", ftell(file), feof(file));
}

static void use_descriptor(int descriptor) {
  char bytes[16] = {0};
  int size = draw(12);
  switch (draw(6)) {
  case 0: printf("%zd", write(descriptor, "0123456789ab", size)); break;
  case 1: printf("%zd %s", read(descriptor, bytes, size), bytes); break;
  case 2: printf("%zd", pwrite(descriptor, "ABCDEFGHIJKL", size, draw(20))); break;
  case 3: printf("%zd %s", pread(descriptor, bytes, size, draw(30)), bytes); break;
  case 4: printf("%ld", lseek(descriptor, size - 6, draw(3))); break;
  case 5: printf("%d", ftruncate(descriptor, draw(30))); break;
  }
  struct stat status;
  fstat(descriptor, &status);
  printf(" at %ld of %ld\n", lseek(descriptor, 0, SEEK_CUR), status.st_size);
}

int main(void) {
  FILE *file = fopen("stream", "w+");
  int descriptor = open("descriptor", O_RDWR | O_CREAT | O_TRUNC, 0600), copy = dup(descriptor);
  for (int round = 0; round < 4 * ROUNDS; round++) use_stream(file), use_descriptor(draw(2) ? descriptor : copy);
  fclose(file);

  fputs("first\n", file = fopen("stream", "w")), fclose(file);
  fputs("second\n", file = fopen("stream", "a")), printf("%ld\n", ftell(file)), fclose(file);
  file = fopen("stream", "r");
  char *mapped = mmap(NULL, 13, PROT_READ, MAP_PRIVATE, fileno(file), 0);
  printf("%s%d %d", mapped, mapped[4095], fputc('x', file));
  printf(" %d %d %m\n", ferror(file), munmap(mapped, 13));
  printf("%d", remove("stream"));
  printf(" %p %m %c\n", fopen("stream", "r"), getc(file));
  printf("%d %m", close(99));
  printf(" %p %m\n", fopen("descriptor", "wx"));
  printf("%d", rename("descriptor", "stream"));
  printf(" %d %d\n", access("descriptor", F_OK), access("stream", F_OK));
  printf("%c\n", getc(fmemopen("memory", 6, "r")));
}
