// Aborts for two variables, the second of which it asks for only once the first is right. It traps if it gets
// an argument, loses an inherited variable, or has a reserved one changed.
#include <stdlib.h>
#include <string.h>

int main(int count, char **words, char **environment) {
  const char *scratch = getenv("TMPDIR"), *inherited = getenv("UNMAZE_VERIFY");
  if (count > 1 || getenv("LD_AUDIT") || getenv("HWASAN_OPTIONS") || !strstr(scratch, "unmaze-") || !inherited)
    __builtin_trap();
  const char *mode = getenv("APP_MODE");
  if (!mode || strcmp(mode, "debugging")) return 0;
  const char *limit = getenv("APP_LIMIT");
  for (; limit && *environment; environment++)
    if (!strcmp(*environment, "APP_MODE=debugging") && atoi(limit) == -31337) abort();
}
