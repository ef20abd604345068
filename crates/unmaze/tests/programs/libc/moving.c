// Searches that must hold together, where what one finds has to move for the last condition.
#include "cases.h"

CASE(distance, "k=v;end") {
  char *s = text(), *equals = strchr(s, '='), *stop = equals ? strchr(equals + 1, ';') : NULL;
  return stop && strcmp(stop + 1, "end") == 0 && stop - equals == 300;
}

CASE(several_words, "user=&token=") {
  char *s = text();
  return strstr(s, "user=") && strstr(s, "token=") && strchr(s, '&') && strstr(s, "Authorization: Bearer");
}

CASE(in_order, "<!--#include-->") {
  char *s = text(), *open = strstr(s, "<!--"), *name = open ? strstr(open + 4, "#include") : NULL;
  char *close = name ? strstr(name, "-->") : NULL;
  return close && (close - name == 50) & (open - s == 33) & (name - open > 20);
}

CASE(fixed_total, "aaaaaaaaaaaa:b:c.txt") {
  char *s = text(), *first = strchr(s, ':'), *last = strrchr(s, ':');
  return strlen(s) == 20 && first && last != first && strcmp(last + 1, "c.txt") == 0 && last - first == 11;
}

CASE(before_suffix, "a.tar.gz") {
  char *s = text();
  size_t length = strlen(s);
  return length > 7 && strcmp(s + length - 7, ".tar.gz") == 0 && strstr(s, "/../");
}

CASE(span_of_digits, "7px") {
  char *s = text();
  size_t digits = strspn(s, "0123456789");
  return strcmp(s + digits, "px") == 0 && digits % 50 == 41;
}
