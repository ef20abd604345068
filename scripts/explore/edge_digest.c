// What `edge-digest-cc` links into a program.
#include <stdint.h>
#include <stdio.h>

static uint64_t digest;

void take_edge(uint32_t edge) { digest = (digest << 5 | digest >> 59) * 0x9e3779b97f4a7c15 + edge; }

__attribute__((destructor)) static void print_digest(void) { fprintf(stderr, "edges %016lx\n", digest); }
