// Makes a libFuzzer harness a program that runs the files that its arguments name, in turn.
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int main(int argc, char **argv) {
  for (int index = 1; index < argc; index++) {
    struct stat status;
    FILE *file = fopen(argv[index], "rb");
    if (!file || fstat(fileno(file), &status)) return perror(argv[index]), 2;
    uint8_t *data = malloc(status.st_size + 1);
    if (!data) return perror(argv[index]), 2;
    size_t size = fread(data, 1, status.st_size, file);
    fclose(file);
    LLVMFuzzerTestOneInput(data, size);
    free(data);
  }
  return 0;
}
