// Numbers from text, and the exact parts of libm.
#include "draw.h"
#include <math.h>

static void read_integer(const char *text) {
  int base = (int[]){0, 10, 16, 8, 36, 2}[draw(6)];
  char *end;
  errno = 0;
  long value = strtol(text, &end, base);
  printf("'%s' %d: %ld %td %d", text, base, value, end - text, errno);
  errno = 0;
  unsigned long magnitude = strtoul(text, &end, base);
  printf(" %lu %td %d\n", magnitude, end - text, errno);
}

static void read_real(const char *text) {
  char *end;
  errno = 0;
  double value = strtod(text, &end);
  printf("'%s': %a %td %d", text, value, end - text, errno);
  errno = 0;
  value = strtof(text, &end);
  printf(" %a %d", value, errno);
  errno = 0;
  long double longer = strtold(text, &end);
  printf(" %La %d\n", longer, errno);
}

static double draw_real(void) {
  static const double special[] = {
      0, -0.0, INFINITY, -INFINITY, 0.5, -2.5, 0x1p-1074, 0x1p-1022, 0x1.fffffffffffffp1023};
  union {
    uint64_t bits;
    double value;
  } any = {draw_bits()};
  int kind = draw(4);
  return kind == 0 || isnan(any.value) ? special[draw(9)]
         : kind == 1                   ? any.value
                                       : (draw(20000) - 10000) / (1.0 + draw(99));
}

static void compute(double x, double y) {
  int exponent, shift = draw(2) ? draw(60) - 30 : draw(4400) - 2200;
  double whole, fraction = modf(x, &whole), mantissa = frexp(x, &exponent);
  printf("%a %a: %a %a %a %d %a %a", x, y, whole, fraction, mantissa, exponent, ldexp(x, shift), ldexpf(x, shift));
  printf(" %a %a %a %a %d", fdim(x, y), nextafter(x, y), nextafterf(x, y), logb(x), ilogb(x));
  if (x != y) printf(" %a %a", fmin(x, y), fmax(x, y));
  if (fabs(x) < 1e18) printf(" %ld %ld", lround(x), lrint(x));
  long double a = x / 3.0L, b = y / 7.0L;
  printf("\n%La %La %La %La %d%d%d %a %a", a + b, a - b, a * b, a / b, a < b, a == b, a >= b, (double)a, (float)a);
  printf(" %La %La %La %La %La", floorl(a), ceill(a), roundl(a), ldexpl(a, 8 * shift), (long double)(long)draw_bits());
  printf(" %ld\n", fabs(x) < 1e18 ? (long)a : 0);
}

int main(void) {
  static const char *const edges[] = {"9223372036854775807",
                                      "9223372036854775808",
                                      "-9223372036854775808",
                                      "-9223372036854775809",
                                      "18446744073709551615",
                                      "18446744073709551616",
                                      "0x",
                                      "0x.p1",
                                      "0x1.8p1",
                                      "0x1.00000000000008000000000000000000001p0",
                                      "1e",
                                      "1e+",
                                      ".",
                                      "-.5e1",
                                      "infinit",
                                      "-INFINITY",
                                      "nan(12)",
                                      "nan(",
                                      "9007199254740993",
                                      "9007199254740993.0000000000000000000000001",
                                      "2.4703282292062327e-324",
                                      "2.4703282292062328e-324",
                                      "2.2250738585072011e-308",
                                      "1.7976931348623158e308",
                                      "1.7976931348623159e308",
                                      "1e23",
                                      "1e-4950",
                                      "1e4932",
                                      "1e99999999999",
                                      "0e99999999999",
                                      "1e-99999999999"};
  for (size_t i = 0; i < sizeof edges / sizeof *edges; i++) read_integer(edges[i]), read_real(edges[i]);
  for (int round = 0; round < ROUNDS; round++) {
    char text[100];
    read_integer(draw_text(" -+00x19fz", 6)), read_integer(draw_text("0123456789", 24));
    read_real(draw_text(" -00x19..ep", 8));
    snprintf(text, sizeof text, "%s.%se%d", draw_text("0123456789", 12), draw_text("0123456789", draw(30)),
             draw(2) ? draw(50) - 25 : draw(700) - 350);
    read_real(text);
    double x = draw_real();
    compute(x, draw_real());
  }
}
