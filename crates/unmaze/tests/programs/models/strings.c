// Strings, memory, character classes and sorting.
#include "draw.h"
#include <ctype.h>
#include <libgen.h>
#include <wchar.h>

static long at(const void *found, const void *start) { return found ? (char *)found - (char *)start : -1; }
static int sign(int value) { return (value > 0) - (value < 0); }

static void search(const char *a, const char *b) {
  size_t length = strlen(a), limit = draw(10), shared = draw((length < strlen(b) ? length : strlen(b)) + 2);
  int c = "abA,\377"[draw(6)];
  printf("%zu %zu %d %d %d %d %d\n", length, strnlen(a, limit), sign(strcmp(a, b)), sign(strncmp(a, b, limit)),
         sign(strcasecmp(a, b)), sign(strncasecmp(a, b, limit)), sign(memcmp(a, b, shared)));
  printf("%ld %ld %ld %ld %ld\n", at(strchr(a, c), a), at(strrchr(a, c), a), at(strchrnul(a, c), a),
         at(memchr(a, c, length), a), at(memrchr(a, c, length), a));
  printf("%ld %ld %ld %ld %zu %zu\n", at(strstr(a, b), a), at(strcasestr(a, b), a),
         at(memmem(a, length, b, strlen(b)), a), at(strpbrk(a, b), a), strspn(a, b), strcspn(a, b));
}

static void copy(const char *a, const char *b) {
  char text[40], *rest;
  memset(text, '#', sizeof text);
  printf("%ld ", at(stpncpy(text, a, draw(12)), text));
  printf("%ld ", at(memccpy(text + 12, a, ',', strlen(a)), text));
  for (int i = 0; i < 24; i++) putchar(text[i] ? text[i] : '0');
  puts(strncat(strcat(strcpy(text, a), b), a, draw(6)));
  rest = strndup(text, draw(20));
  for (char *token; (token = strsep(&rest, b));) printf("[%s]", token);
  for (char *token = strtok(text, b); token; token = strtok(NULL, b)) printf("<%s>", token);
}

static int by_tens(const void *a, const void *b) {
  printf("%d:%d ", *(int *)a, *(int *)b);
  return *(int *)a / 10 - *(int *)b / 10;
}

static void sort(void) {
  int items[12], count = draw(13), key = draw(50);
  for (int i = 0; i < count; i++) items[i] = draw(50);
  qsort(items, count, sizeof *items, by_tens);
  for (int i = 0; i < count; i++) printf("%d ", items[i]);
  printf("%ld\n", at(bsearch(&key, items, count, sizeof *items, by_tens), items));
}

int main(void) {
  for (int round = 0; round < ROUNDS; round++) {
    char *a = draw_text("aabA,\377", 9), *b = draw_text("aabB,", 3);
    search(a, b), copy(a, b), sort();
    char *path = draw_text("a//", 6);
    printf("%s %s %s\n", path, dirname(strdup(path)), basename(strdup(path)));
  }
  int (*functions[])(int) = {isalnum, isalpha, isblank, iscntrl, isdigit,  isgraph, islower,
                             isprint, ispunct, isspace, isupper, isxdigit, tolower, toupper};
  for (int c = -128; c < 256; c++) {
    unsigned digest = 0;
    for (int i = 0; i < 14; i++) digest = digest * 31 + functions[i](c);
    printf("%x %x %d %d\n", digest, (*__ctype_b_loc())[c], (*__ctype_tolower_loc())[c], (*__ctype_toupper_loc())[c]);
  }
  wchar_t wide[8];
  printf("%zu %d\n", wcslen(wcscat(wcscpy(wide, L"ab"), L"\x100")), sign(wcscmp(L"ab", L"ac")));
}
