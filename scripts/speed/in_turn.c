// A custom mutator, for libFuzzer and for AFL++, that gives the files of the folder $INPUTS in turn.
// So a peer runs its whole loop on the same inputs as unmaze, and pays nothing for mutation.
#include <dirent.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_INPUTS = 1 << 14, MAX_BYTES = 1 << 20 };

static struct { uint8_t *bytes; size_t size; } inputs[MAX_INPUTS];
static size_t count, turn;

static void load(void) {
  static uint8_t buffer[MAX_BYTES];
  const char *folder = getenv("INPUTS");
  struct dirent **names;
  int found = folder ? scandir(folder, &names, NULL, alphasort) : 0;
  for (int index = 0; index < found && count < MAX_INPUTS; index++) {
    char path[4096];
    snprintf(path, sizeof path, "%s/%s", folder, names[index]->d_name);
    FILE *file = names[index]->d_name[0] == '.' ? NULL : fopen(path, "rb");
    if (!file) continue;
    size_t size = inputs[count].size = fread(buffer, 1, sizeof buffer, file);
    inputs[count++].bytes = memcpy(malloc(size + 1), buffer, size);
    fclose(file);
  }
  if (!count) fputs("INPUTS must name a folder of files\n", stderr), exit(2);
}

static size_t next(uint8_t **bytes, size_t most) {
  if (!count) load();
  size_t index = turn++ % count;
  *bytes = inputs[index].bytes;
  return inputs[index].size < most ? inputs[index].size : most;
}

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t most, unsigned seed) {
  uint8_t *bytes;
  size = next(&bytes, most);
  memcpy(data, bytes, size);
  return size;
}

void *afl_custom_init(void *afl, unsigned seed) { return inputs; }
void afl_custom_deinit(void *state) {}

size_t afl_custom_fuzz(void *state, uint8_t *data, size_t size, uint8_t **out, uint8_t *other, size_t other_size, size_t most) {
  return next(out, most);
}
