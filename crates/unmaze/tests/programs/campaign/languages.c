// Parsers of text, one for each value of LANGUAGE. All but that of JSON have a bug that no coverage leads to.
#include "main.h"
#include <ctype.h>

static const char *at;
static volatile int verdict;

static int takes(const char *word) {
  size_t length = strlen(word);
  return strncmp(at, word, length) == 0 ? at += length, 1 : 0;
}

static int takes_sign(char sign) { return *at == sign ? at++, 1 : 0; }

static int json_string(void) {
  if (!takes_sign('"')) return 0;
  while (!takes_sign('"')) {
    if (takes_sign('\\') ? !*at || !strchr("\"\\nt", *at) : (unsigned char)*at < ' ') return 0;
    at++;
  }
  return 1;
}

static int json_value(int depth) {
  if (depth > 64) return 0;
  if (takes_sign('[')) {
    if (takes_sign(']')) return 1;
    do
      if (!json_value(depth + 1)) return 0;
    while (takes_sign(','));
    return takes_sign(']');
  }
  if (takes_sign('{')) {
    if (takes_sign('}')) return 1;
    do
      if (!json_string() || !takes_sign(':') || !json_value(depth + 1)) return 0;
    while (takes_sign(','));
    return takes_sign('}');
  }
  if (*at < '0' || *at > '9') return takes("true") || takes("null") || json_string();
  while (*at >= '0' && *at <= '9') at++;
  return 1;
}

// The value of `neg(x)`, `pair(x;y)` and `unit` is a hash of their nesting, which no branch sees before the end.
static int term(unsigned *shape, int depth) {
  unsigned left, right;
  if (takes("unit")) return *shape = 1;
  if (depth > 16) return 0;
  if (takes("neg(")) return term(&left, depth + 1) && takes_sign(')') && (*shape = 3 * left + 1, 1);
  return takes("pair(") && term(&left, depth + 1) && takes_sign(';') && term(&right, depth + 1) && takes_sign(')') &&
         (*shape = 5 * left + 7 * right, 1);
}

// Its keywords overlap in one string, and are found by a hash, so that no wrong word is ever compared with one.
static const char packed[] = "WHENCEFORTHWITHDRAWALKABOUTLOOKOUTSIDESTEPLADDERBACKFIRELIGHTHOUSEBOAT";
static const struct { uint8_t start, length; } keywords[] = {{0, 6}, {6, 9}, {11, 10}, {19, 8}, {27, 7}, {56, 10}};

static unsigned hash(const char *word, size_t length) {
  static const volatile uint8_t noise[16] = {211, 17, 96, 143, 58, 250, 7, 181, 122, 39, 204, 85, 166, 29, 237, 70};
  unsigned sum = 0;
  while (length--) sum = sum * 2654435761u + noise[(sum >> 28 ^ *word) & 15] + *word, word++;
  return sum;
}

static int keyword(void) {
  const char *start = at;
  while (isupper((unsigned char)*at)) at++;
  for (int number = 0; number < 6; number++)
    if (hash(start, at - start) == hash(packed + keywords[number].start, keywords[number].length)) return number;
  return -1;
}

static int command(void) {
  if (keyword() != 0 || !takes_sign(' ')) return 0;
  int second = keyword();
  if (second == 5) abort();
  return second >= 0 && takes_sign(';');
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  static char text[257];
  static const char *language;
  unsigned shape = 0;
  language = language ? language : getenv("LANGUAGE");
  size = size < sizeof text ? size : sizeof text - 1;
  memcpy(text, data, size);
  text[size] = 0;
  at = text;
  int is_good = *language == 'j' ? json_value(0) : *language == 't' ? term(&shape, 0) : command();
  if (!is_good || at != text + size) return verdict = 0;
  // pair(neg(neg(unit));pair(unit;neg(unit)))
  if (shape == 5 * 13 + 7 * (5 + 7 * 4)) abort();
  verdict = 1;
  return 0;
}
