// Where every harness sends what it decoded. It is printed if the variable SHOW_OUTPUT is set.
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>

void sink(const void *bytes, size_t size);
// Adds a line end. `text` may be NULL.
void sink_str(const char *text);
