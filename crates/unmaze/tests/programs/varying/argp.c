// Aborts for an option that only a child parser of argp has.
#include <argp.h>
#include <stdlib.h>

static error_t parse(int key, char *value, struct argp_state *state) {
  if (key == 300 && atoi(value) == 4242) abort();
  return key == 300 ? 0 : ARGP_ERR_UNKNOWN;
}

int main(int count, char **words) {
  struct argp child = {(struct argp_option[]){{"depth", 300, "N"}, {0}}, parse};
  struct argp parser = {.children = (struct argp_child[]){{&child}, {0}}};
  return argp_parse(&parser, count, words, 0, NULL, NULL);
}
