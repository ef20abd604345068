// Variadic doubles, a structure and a 128-bit integer, beside a long double that is only moved.
#include "../input.h"
#include <stdarg.h>
#include <string.h>

struct wide { uint64_t pad[3], key; };

OPAQUE uint64_t gather(int count, ...) {
  va_list list;
  va_start(list, count);
  double real = va_arg(list, double);
  uint64_t total, bits;
  memcpy(&bits, &real, sizeof bits);
  total = (uint64_t)va_arg(list, long double);
  total += va_arg(list, struct wide).key * 3;
  total ^= (uint64_t)(va_arg(list, unsigned __int128) >> 64);
  va_end(list);
  return bits == 0x4009215b4c4b2a11u ? total : 0;
}

int main(int argc, char **argv) {
  struct { double real; uint64_t key; } in;
  READ_INPUT(in);
  struct wide wide = {{0}, in.key ^ in.key >> 20};
  if (gather(4, in.real, 5.0L, wide, (unsigned __int128)in.key << 96) == 0x7e1f00c3d4a5b697u) abort();
  return 0;
}
