// No branch leads to the zero divisor, so only a query for the fault itself finds it.
#include "../input.h"
#include <signal.h>

static void on_signal(int number) { abort(); }

int main(int argc, char **argv) {
  uint32_t in;
  READ_INPUT(in);
  signal(SIGFPE, on_signal);
  volatile uint32_t quotient = 1000000u / ((in ^ in >> 9) - 0x6d3f91a5u);
  return 0;
}
