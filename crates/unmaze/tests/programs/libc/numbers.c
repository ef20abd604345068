// Numbers in text, and functions of numbers.
// Link with -lm.
#include "cases.h"
#include <arpa/inet.h>
#include <errno.h>
#include <math.h>

CASE(longer_decimal, "7;") { char *end; return strtol(text(), &end, 10) * 7 == -864197523 && *end == ';'; }
CASE(no_digits_yet, "AAAA") { return atoi(text()) * 3 == 370370367; }
CASE(prefixed, " 0x1f;") { char *end; return strtoul(text(), &end, 0) + 5 == 0xfeedfacecafe && *end == ';'; }
CASE(octal, "017") { return strtol(text(), NULL, 0) * 3 == 99999; }
CASE(base_thirty_six, "z") { return strtoull(text(), NULL, 36) * 5 == 1234567890125; }
CASE(out_of_range, "12") { errno = 0; return strtol(text(), NULL, 10) + 1ul != 0 && errno == ERANGE; }
CASE(some_digit, "AAAA") { char *s = decoded(), *end; strtol(s, &end, 8); return end != s; }
CASE(decoded_decimal, "000000000") { return atol(decoded()) * 7 == 864197523; }
CASE(decoded_hexadecimal, "00000000") { return strtoul(decoded(), NULL, 16) * 3 == 0xdeadbeeful * 3; }
CASE(real_number, "1.5,") { char *end; double x = strtod(text(), &end); return x > -2718.29 && x < -2718.28 && *end == ','; }
CASE(single_precision, "1") { return strtof(text(), NULL) == 0.15625f; }

CASE(scanned_fields, "id=1,mask=2,tag=abcd") {
  short id;
  unsigned long mask;
  char tag[5] = {0};
  return sscanf(text(), "id=%hd,mask=%lx,tag=%4[a-z]", &id, &mask, tag) == 3 && id * 5 == -31415 &&
         mask + id == 0xabcdef0123 && is_magic(tag);
}

CASE(scanned_from_nothing, "AAAA") {
  int major, minor;
  return sscanf(text(), "HTTP/%d.%d", &major, &minor) == 2 && major * 100 + minor == 907 && minor == 7;
}

CASE(scanned_widths, "1111") {
  int hours, minutes, used;
  return sscanf(text(), "%2d%2d%n", &hours, &minutes, &used) == 2 && hours * 3 == 69 && minutes * 3 == 15;
}

CASE(scanned_real, "x 2.0") { double x; return sscanf(text(), "%*c %lf", &x) == 1 && x == 6.02e23; }

CASE(byte_order, "AAAA") {
  uint32_t word = CALL(ntohl)(*(uint32_t *)text());
  uint16_t halves[] = {CALL(htons)(word >> 16), CALL(htons)(word)};
  return is_magic(halves);
}

CASE(magnitudes, "AAAAAAAA") { long x = *(long *)text(); return CALL(labs)(x) + CALL(abs)(x >> 56) == 123456790 && x < 0; }
CASE(quotients, "AAAA") { div_t d = CALL(div)(*(int *)text(), 1000); return d.quot == 31415 && d.rem == 926; }
CASE(long_quotients, "AAAAAAAA") { return CALL(ldiv)(*(long *)text(), 1 << 20).rem == 54321; }
CASE(rounded, "AAAA") { return CALL(lround)(CALL(floor)(CALL(fabs)(*(float *)text()))) == 40001; }
