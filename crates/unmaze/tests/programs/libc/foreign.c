// The input reaches the program through library.c, which clang alone has built.
#include "cases.h"
#include <dlfcn.h>

char *load_with_read(const char *path), *load_with_stdio(const char *path);
int scan_number(const char *path, int *number);

CASE(through_descriptor, "AAAAAAAA") { static char *bytes; return is_magic((bytes = load_with_read(path)) + 2); }
CASE(through_stream, "AAAAAAAA") { static char *bytes; return is_magic((bytes = load_with_stdio(path)) + 3); }
CASE(through_scanning, "1") { int number = 0; return scan_number(path, &number) == 1 && number * 3 == 3000003; }

CASE(through_plugin, "AAAAAAAA") {
  static char *bytes;
  char *(*load)(const char *) = dlsym(dlopen("./plugin.so", RTLD_LAZY), "load_with_read");
  return is_magic((bytes = load(path)) + 1);
}
