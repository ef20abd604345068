// Both arms store to one place that moves, and that nothing else in them can touch.
#include "../input.h"
#include <string.h>

char text[25];

// The optimiser would join the two stores itself.
__attribute__((optnone)) int main(int argc, char **argv) {
  uint8_t in[24];
  READ_INPUT(in);
  for (int index = 0; index < 24; index++) {
    if (in[index] > 200) {
      text[index] = '-';
    } else {
      text[index] = '.';
    }
  }
  if (strcmp(text, "-.--..-.---...-.-..--.-.") == 0) abort();
  return 0;
}
