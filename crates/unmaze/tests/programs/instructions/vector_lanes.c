// Lanes at an index from the input, a cast to other lanes, and a reduction.
#include "../input.h"

typedef uint32_t words __attribute__((vector_size(16)));
typedef uint16_t halves __attribute__((vector_size(16)));

OPAQUE uint32_t fold(words vector, unsigned lane) {
  vector[lane & 3] ^= vector[3 - (lane & 3)] >> 4;
  halves parts = (halves)vector + 9;
  return __builtin_reduce_xor((words)parts);
}

int main(int argc, char **argv) {
  struct { words vector; uint32_t lane; } in;
  READ_INPUT(in);
  if (fold(in.vector, in.lane) == 0x3c9e71a5u) abort();
  return 0;
}
