// The classes and cases of characters in the locale "C": as functions, and as the tables that glibc's macros read.
#include "model.h"
#include <ctype.h>

#define IN(c, low, high) ((unsigned)(c) - (low) <= (unsigned)(high) - (low))
#define UPPER(c) IN(c, 'A', 'Z')
#define LOWER(c) IN(c, 'a', 'z')
#define ALPHA(c) IN((c) | 32, 'a', 'z')
#define DIGIT(c) IN(c, '0', '9')
#define XDIGIT(c) (DIGIT(c) | IN((c) | 32, 'a', 'f'))
#define SPACE(c) (((c) == ' ') | IN(c, '\t', '\r'))
#define PRINT(c) IN(c, ' ', '~')
#define GRAPH(c) IN(c, '!', '~')
#define BLANK(c) (((c) == ' ') | ((c) == '\t'))
#define CNTRL(c) (IN(c, 0, 31) | ((c) == 127))
#define ALNUM(c) (ALPHA(c) | DIGIT(c))
#define PUNCT(c) (GRAPH(c) & !ALNUM(c))

#define EACH_CLASS(X, c)                                                                                               \
  X(c, upper, UPPER)                                                                                                   \
  X(c, lower, LOWER)                                                                                                   \
  X(c, alpha, ALPHA)                                                                                                   \
  X(c, digit, DIGIT)                                                                                                   \
  X(c, xdigit, XDIGIT)                                                                                                 \
  X(c, space, SPACE)                                                                                                   \
  X(c, print, PRINT)                                                                                                   \
  X(c, graph, GRAPH)                                                                                                   \
  X(c, blank, BLANK)                                                                                                   \
  X(c, cntrl, CNTRL)                                                                                                   \
  X(c, punct, PUNCT)                                                                                                   \
  X(c, alnum, ALNUM)

#define FUNCTIONS(c, name, TEST)                                                                                       \
  int is##name(int c) { return pick(TEST(c), _IS##name, 0); }                                                          \
  EXPORT(isw##name, is##name);
EACH_CLASS(FUNCTIONS, c)

// A negative `char` other than EOF maps to its unsigned value.
#define UNSIGNED(c) ((c) + 256 * IN(c, -128, -2))
#define LOWERED(c) (UNSIGNED(c) + 32 * UPPER(c))
#define RAISED(c) (UNSIGNED(c) - 32 * LOWER(c))
#define CLASS_BIT(c, name, TEST) | (TEST(c) ? _IS##name : 0)
#define CLASSES(c) (0 EACH_CLASS(CLASS_BIT, c))

int tolower(int c) { return LOWERED(c); }
int toupper(int c) { return RAISED(c); }
int towlower(int c) { return to_lower(c); }
int towupper(int c) { return to_upper(c); }
int isascii(int c) { return IN(c, 0, 127); }
int toascii(int c) { return c & 127; }

#define FOUR(F, c) F(c), F(c + 1), F(c + 2), F(c + 3)
#define SIXTEEN(F, c) FOUR(F, c), FOUR(F, c + 4), FOUR(F, c + 8), FOUR(F, c + 12)
#define SIXTY_FOUR(F, c) SIXTEEN(F, c), SIXTEEN(F, c + 16), SIXTEEN(F, c + 32), SIXTEEN(F, c + 48)
#define HALF(F, c) SIXTY_FOUR(F, c), SIXTY_FOUR(F, c + 64)

// Each table has entries from -128 to 255.
#define TABLE(Entry, function, ...)                                                                                    \
  const Entry **function(void) {                                                                                       \
    static const Entry entries[384] = {__VA_ARGS__};                                                                   \
    static const Entry *const middle = entries + 128;                                                                  \
    return (const Entry **)&middle;                                                                                    \
  }

TABLE(unsigned short, __ctype_b_loc, [128] = HALF(CLASSES, 0))
TABLE(int32_t, __ctype_tolower_loc, HALF(LOWERED, -128), HALF(LOWERED, 0), HALF(LOWERED, 128))
TABLE(int32_t, __ctype_toupper_loc, HALF(RAISED, -128), HALF(RAISED, 0), HALF(RAISED, 128))
