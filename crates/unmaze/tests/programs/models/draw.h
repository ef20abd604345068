// Seeded values for the programs here, which must print the same with the models as with the real libraries.
#define _GNU_SOURCE 1
#include <errno.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#ifndef ROUNDS
#define ROUNDS 60
#endif

static uint64_t draw_bits(void) {
  static uint64_t state = 88172645463325252u;
  state ^= state << 13, state ^= state >> 7, state ^= state << 17;
  return state;
}

static int draw(unsigned bound) { return (draw_bits() >> 20) % bound; }

#define ONE_OF(...) ((const char *[]){__VA_ARGS__}[draw(sizeof((const char *[]){__VA_ARGS__}) / sizeof(char *))])

/// Text in a block of just its size, so that a model which reads too far is caught.
static char *draw_text(const char *alphabet, int longest) {
  int length = draw(longest + 1), choices = strlen(alphabet);
  char *text = (char *)calloc(length + 1, 1);
  for (int i = 0; i < length; i++) text[i] = alphabet[draw(choices)];
  return text;
}
