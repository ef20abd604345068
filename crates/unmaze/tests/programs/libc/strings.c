// Searches, comparisons, copies, classes and printing.
#include "cases.h"
#include <ctype.h>
#include <strings.h>

CASE(first_byte, "AAAAAAAAAAAAAAAA") { char *s = decoded(); return memchr(s, '#', 16) == s + 11; }
CASE(last_byte, "AAAAAAAAAAAAA  A") { char *s = decoded(); return memrchr(s, '#', 16) == s + 3; }
CASE(certain_byte, "AAAAAAAAAAAAAAA ") { char *s = decoded(); s[40] = '#'; return rawmemchr(s, '#') == s + 9; }
CASE(first_in_string, "AAAAAAAAAAAAAAAA") { char *s = decoded(); return strchr(s, ':') == s + 13; }
CASE(last_in_string, "AAAAAAAAAAAAAA9A") { char *s = decoded(); return strrchr(s, ':') == s + 2; }
CASE(byte_or_end, "AAAAAAAAAAAAAAAA") { char *s = decoded(); return strchrnul(s, '=') == s + 6 && s[6]; }
CASE(among_constants, "A") { const char *set = "%&?"; return CALL(strchr)(set, *decoded()) == set + 2; }
CASE(any_of, "AAAAAAAAAAAAAAAA") { char *s = decoded(); return strpbrk(s, "<>&") == s + 8; }
CASE(span_inside, "AAAAAAAAAAAAAAAA") { return strspn(decoded(), "0123456789") == 12; }
CASE(span_outside, "AAAAAAAAAAAAAAAA") { char *s = decoded(); return strcspn(s, "\r\n") == 5 && s[5]; }
CASE(substring, "AAAAAAAAAAAAAAAA") { return strstr(decoded(), "charset=") != NULL; }
CASE(substring_folded, "AAAAAAAAAAAAAAAA") { char *s = decoded(); return strcasestr(s, "Host:") == s + 7; }
CASE(subblock, "AAAAAAAAAAAAAAAA") { char *s = decoded(); return memmem(s, 16, "\0\1\2\3", 4) == s + 9; }

CASE(longer_keyword, "ls -l") {
  char *command = strtok(text(), " "), *option = strtok(NULL, " ");
  return command && option && strcmp(command, "reconfigure") == 0 && strcmp(option, "-l") == 0;
}

CASE(shorter_keyword, "something=else") {
  char *rest = text(), *key = strsep(&rest, "=");
  return strcasecmp(key, "id") == 0 && rest && strcmp(rest, "else") == 0;
}

CASE(longer_substring, "ab") { return strstr(text(), "Transfer-Encoding") != NULL; }

CASE(longer_string, "ab,cd") {
  char *rest, *first = strtok_r(text(), ",", &rest);
  return first && strlen(first) == 300 && strcmp(rest, "cd") == 0;
}

CASE(classes_called, "AAAA") {
  char *s = decoded();
  return (!!CALL(isdigit)(s[0]) + !!CALL(isspace)(s[1]) + !!CALL(ispunct)(s[2]) + !!CALL(islower)(s[3])) == 4;
}

CASE(case_called, "AAAA") {
  char *s = decoded();
  for (int i = 0; i < 4; i++) s[i] = CALL(tolower)(CALL(toupper)(s[i]));
  return is_magic(s);
}

CASE(printed_string, "AAAAAA") {
  char line[64];
  snprintf(line, sizeof line, "%d %5.1f [%-9.6s]", 1234, 2.5, decoded());
  return is_magic(line + 13);
}

CASE(printed_characters, "AAAA") {
  static char *line;
  char *s = decoded();
  return asprintf(&line, "%d%d%d%d%3c%c%c%c", 1, 2, 3, 4, s[3], s[2], s[1], s[0]) == 10 && is_magic(line + 6);
}

CASE(printed_over, "1234AAAA") {
  char *s = text();
  CALL(sprintf)(s, "%d", 123);
  uint32_t words[2];
  memcpy(words, s, sizeof words);
  words[1] += words[0];
  return is_magic(&words[1]);
}

struct record { char key; char name[7]; };
static int by_key(const void *a, const void *b) { return *(const char *)a - *(const char *)b; }

CASE(sorted_records, "cAAAAAAAaAAAAAAAbAAAAAAA") {
  struct record *records = (struct record *)text();
  qsort(records, 3, sizeof *records, by_key);
  return records[2].key == 'c' && is_magic(records[2].name);
}

CASE(sorted_order, "ab") {
  char *s = text();
  struct record records[] = {{s[0], "first"}, {s[1], "second"}};
  qsort(records, 2, sizeof *records, by_key);
  return records[0].name[0] == 's';
}

CASE(binary_search, "AAAAAAAA") {
  static const char words[][8] = {"alpha", "bravo", "charlie", "delta", "echo"};
  char *s = decoded();
  return CALL(bsearch)(s, words, 5, sizeof *words, (int (*)(const void *, const void *))strcmp) == words[1];
}
