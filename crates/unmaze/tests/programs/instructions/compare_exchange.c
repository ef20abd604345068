// A value that reaches the check through a compare-and-exchange and an atomic maximum.
#include "../input.h"

uint32_t cell = 0x51c3a7e9u, highest = 0x90000000u;

int main(int argc, char **argv) {
  uint32_t in[2];
  READ_INPUT(in);
  uint32_t expected = in[0] ^ in[0] >> 11;
  if (!__atomic_compare_exchange_n(&cell, &expected, in[1] * 5, 0, __ATOMIC_SEQ_CST, __ATOMIC_SEQ_CST)) return 0;
  __atomic_fetch_max(&highest, __atomic_load_n(&cell, __ATOMIC_SEQ_CST), __ATOMIC_SEQ_CST);
  if (__atomic_load_n(&highest, __ATOMIC_SEQ_CST) + in[0] == 0x1c44d0f2u) abort();
  return 0;
}
