// An input-dependent pointer into nested structures, turned into an integer and back.
#include "../input.h"
#include <stddef.h>

struct inner { char tag; uint64_t cells[3]; };
struct outer { short kind; struct inner parts[5]; };

OPAQUE uintptr_t place(struct outer *base, int32_t index) { return (uintptr_t)&base[index].parts[2].cells[1]; }

int main(int argc, char **argv) {
  static struct outer origin;
  uint32_t in;
  READ_INPUT(in);
  char *volatile far = (char *)place(&origin, in * 5 + 1);
  ptrdiff_t wanted = -731942817 * (ptrdiff_t)sizeof origin + offsetof(struct outer, parts[2].cells[1]);
  if ((ptrdiff_t)((uintptr_t)far - (uintptr_t)&origin) == wanted) abort();
  return 0;
}
