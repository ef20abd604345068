// The locale, which is always "C", and wide characters in it.
#include "model.h"
#include <langinfo.h>
#include <limits.h>
#include <locale.h>
#include <string.h>
#include <wchar.h>

char *setlocale(int category, const char *name) {
  if (name && *name && strcmp(name, "C") && strcmp(name, "POSIX")) __unmaze_unsupported("a locale other than \"C\"");
  return "C";
}

locale_t newlocale(int categories, const char *name, locale_t base) {
  static struct __locale_struct only;
  return setlocale(LC_ALL, name), &only;
}

void freelocale(locale_t locale) {}
locale_t uselocale(locale_t locale) { return LC_GLOBAL_LOCALE; }
EXPORT(__uselocale, uselocale);

struct lconv *localeconv(void) {
  enum { NONE = CHAR_MAX };
  static struct lconv conventions = {".",  "",   "",   "",   "",   "",   "",   "",   "",   "",   NONE, NONE,
                                     NONE, NONE, NONE, NONE, NONE, NONE, NONE, NONE, NONE, NONE, NONE, NONE};
  return &conventions;
}

char *nl_langinfo(nl_item item) {
  if (item == CODESET) return "ANSI_X3.4-1968";
  if (item == RADIXCHAR) return ".";
  if (item == THOUSEP) return "";
  __unmaze_unsupported("this item of nl_langinfo");
}

char *gettext(const char *message) { return (char *)message; }
char *dgettext(const char *domain, const char *message) { return (char *)message; }
char *dcgettext(const char *domain, const char *message, int category) { return (char *)message; }
char *textdomain(const char *domain) { return domain ? (char *)domain : "messages"; }
char *bindtextdomain(const char *domain, const char *folder) { return (char *)folder; }

size_t __ctype_get_mb_cur_max(void) { return 1; }

size_t wcslen(const wchar_t *text) {
  size_t length = 0;
  bool is_over = false;
  for (size_t i = 0; !ends_before_pair(&is_over, text + i, (const char *)(text + i + 1) - 1); i++) {
    is_over |= !text[i];
    length = pick(is_over, length, i + 1);
  }
  return length;
}

static int compare_wide(const wchar_t *a, const wchar_t *b, size_t limit, bool ends_at_zero) {
  int sign = 0;
  bool is_over = limit == 0;
  for (size_t i = 0; !ends_before_pair(&is_over, a + i, b + i); i++) {
    sign = pick(is_over, sign, (a[i] > b[i]) - (a[i] < b[i]));
    is_over |= (a[i] != b[i]) | (ends_at_zero & !a[i]) | (i + 1 == limit);
  }
  return sign;
}

int wcscmp(const wchar_t *a, const wchar_t *b) { return compare_wide(a, b, UNLIMITED, true); }
int wcsncmp(const wchar_t *a, const wchar_t *b, size_t limit) { return compare_wide(a, b, limit, true); }
int wmemcmp(const wchar_t *a, const wchar_t *b, size_t count) { return compare_wide(a, b, count, false); }
wchar_t *wmemcpy(wchar_t *to, const wchar_t *from, size_t count) {
  return __builtin_memcpy(to, from, count * sizeof *to);
}
wchar_t *wmemmove(wchar_t *to, const wchar_t *from, size_t count) {
  return __builtin_memmove(to, from, count * sizeof *to);
}
wchar_t *wcscpy(wchar_t *to, const wchar_t *from) { return wmemcpy(to, from, wcslen(from) + 1); }
wchar_t *wcscat(wchar_t *to, const wchar_t *from) { return wcscpy(to + wcslen(to), from), to; }

wchar_t *wmemset(wchar_t *to, wchar_t c, size_t count) {
  for (size_t i = 0; i < count; i++) to[i] = c;
  return to;
}
