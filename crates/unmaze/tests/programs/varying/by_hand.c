// Parses its arguments itself: a subcommand, an option behind it, and an option whose value is the next word.
// With no argument at all it dies of SIGSEGV.
#include <stdlib.h>
#include <string.h>

int main(int count, char **words) {
  if (strcmp(words[1], "unpack")) return 1;
  int is_forced = 0;
  const char *owner = "";
  for (int index = 2; index < count; index++) {
    if (strncmp(words[index], "--", 2)) return 1;
    if (!strcmp(words[index] + 2, "overwrite")) is_forced = 1;
    else if (!strcmp(words[index] + 2, "owner") && index + 1 < count) owner = words[++index];
    else return 1;
  }
  if (!strcmp(owner, "operator") && is_forced) abort();
}
