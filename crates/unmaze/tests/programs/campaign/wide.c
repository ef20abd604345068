// Only an SMT solver gets past its check on 128 bits. With MENDED, the check is gone.
#include "../input.h"

int main(int argc, char **argv) {
  unsigned __int128 in[2];
  READ_INPUT(in);
#ifndef MENDED
  if ((in[0] ^ in[0] >> 70) + (in[1] << 67) == ((unsigned __int128)0x1122334455667788u << 64 | 0x99aabbccddeeff01u)) abort();
#endif
  return 0;
}
