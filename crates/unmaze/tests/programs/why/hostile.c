/* Its text, its output and the name that tests give it would all act on a page or a terminal.
   </ol></details><script>document.title = "acted"</script><img src=x onerror="document.title = 'acted'"> */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

volatile int sink, never;

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  if (never) /* <b id=acted>ESCAPE[2J&amp;</b> */
    sink = 1;
  if (size > 0 && data[0] == '<') {
    fputs("</pre><i id=acted>\033[2J\n", stderr);
    abort();
  }
  return 0;
}
