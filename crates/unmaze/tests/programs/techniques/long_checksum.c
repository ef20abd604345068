// A sum over a whole record, too long for any solver, guards a check on one of its fields.
#include "../input.h"

struct record { uint32_t body[14]; uint64_t sum; };

OPAQUE uint64_t digest(const uint8_t *bytes, size_t count) {
  uint64_t hash = 5381;
  for (size_t index = 0; index < count; index++) hash = (hash ^ hash >> 29 ^ bytes[index]) * 0x100000001b3u;
  return hash;
}

int main(int argc, char **argv) {
  struct record in;
  READ_INPUT(in);
  if (digest((const uint8_t *)in.body, sizeof in.body) != in.sum) return 0;
  if ((in.body[3] ^ in.body[3] >> 14) == 0x5800a679u) abort();
  return 0;
}
