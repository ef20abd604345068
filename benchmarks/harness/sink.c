#include "sink.h"
#include <stdlib.h>
#include <string.h>

static int is_shown;

__attribute__((constructor)) static void choose_output(void) { is_shown = getenv("SHOW_OUTPUT") != NULL; }

void sink(const void *bytes, size_t size) {
  if (is_shown) fwrite(bytes, 1, size, stdout);
}

void sink_str(const char *text) {
  if (text) sink(text, strlen(text));
  sink("\n", 1);
}
