// The families of `printf` and `scanf`.
#include "draw.h"
#include <math.h>

static void print(void) {
  char format[40], text[24];
  int end = sprintf(format, "%%%s%s%s", draw_text("-+ #0", 3), ONE_OF("", "", "1", "7", "22"),
                    ONE_OF("", "", ".", ".1", ".4", ".19"));
  uint64_t bits = draw_bits();
  double any;
  memcpy(&any, &bits, sizeof any);
  const char *conversion = ONE_OF("d", "hhd", "hu", "x", "o", "ld", "lu", "lX", "zo");
  strcpy(format + end, conversion);
  printf(" %d\n", printf(format, draw(5) ? bits >> draw(64) : 0));
  printf("%d %s\n", snprintf(text, 1 + draw(8), format, bits), text);
  strcpy(format + end, ONE_OF("f", "e", "g", "G", "E", "a", "A"));
  printf(format, draw(4) == 0   ? any
                 : draw(8) == 0 ? (double[]){0, -0.0, INFINITY, -NAN, 9.5, 0.0001, 1e-5}[draw(7)]
                                : (draw(2000) - 500) / (double)(1 << draw(20)));
  strcpy(format + end, ONE_OF("Lf", "Le", "Lg", "La"));
  printf(format, (long double)bits / (1 + draw(1000000)));
  strcpy(format + end, "s|\n");
  printf(format, draw(8) ? draw_text("abc", 9) : NULL);
  printf("%*.*d|%-*c|%%|%p\n", draw(11) - 5, draw(6) - 2, draw(3), draw(4), 'a' + draw(26), (void *)(long)draw(3));
}

static void scan(const char *text, FILE *file) {
  const char *format = ONE_OF("%d%d", "%i %i", "%x,%o", "%2u%*c%hd", "%s%3s", "%[0-9,]%[^ ]", "%c%2c", " %lf%f",
                              "%ld%n", "%*d,%hhi", "%%%d", "%[]1-]x%s");
  uint64_t a[3] = {0}, b[3] = {0};
  int count = sscanf(text, format, a, b);
  printf("'%s' '%s': %d %lx %lx", text, format, count, a[0], b[0]);
  rewind(file);
  fprintf(file, "%-12s;", text);
  rewind(file);
  count = fscanf(file, format, a, b);
  printf(" %d %lx %lx %ld\n", count, a[0], b[0], ftell(file));
}

int main(void) {
  FILE *file = tmpfile();
  for (int round = 0; round < 3 * ROUNDS; round++) print(), scan(draw_text("  ,-00112299f.e", 8), file);
  char *made, *word;
  int count, value;
  printf("%d\n", asprintf(&made, "%s-%n%.300f", "pi", &count, 3.14159));
  printf("%s %d %d\n", made, count, sscanf("word 0x1F", "%ms %i", &word, &value));
  printf("%s %d %.0f %.0f %.1f %g %g\n", word, value, 0.5, 1.5, 0.95, 999999.5, 0x1p-1074);
}
