// The inner test contradicts the outer one on this path, so only a relaxed query has an answer for it.
#include "../input.h"

int main(int argc, char **argv) {
  volatile uint32_t in;
  uint32_t word;
  READ_INPUT(word);
  in = word;
  if (in > 1000 && in == 7) abort();
  return 0;
}
