// Gives four bytes of standard input to `judge`, which is linked or, with -DLIBRARY, loaded.
#include <dlfcn.h>
#include <stdio.h>

int judge(const unsigned char *bytes);

int main(void) {
  unsigned char bytes[4] = "none";
  fread(bytes, 1, sizeof bytes, stdin);
#ifdef LIBRARY
  int (*judge)(const unsigned char *) = dlsym(dlopen(LIBRARY, RTLD_NOW), "judge");
#endif
  printf("%d\n", judge(bytes));
  return 0;
}
