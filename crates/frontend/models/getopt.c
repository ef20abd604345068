// `getopt` and `getopt_long`, which move the operands behind the options as GNU's do.
#include "model.h"
#include <getopt.h>
#include <stdio.h>
#include <string.h>

char *optarg;
int optind = 1, opterr = 1, optopt = '?';

/// What is left of a word such as `-abc`.
static char *cluster;
/// The operands that were passed over.
static int skipped_start = 1, skipped_end = 1;
static int bad_option;

struct call {
  int count;
  char **words;
  const char *letters;
  /// Whether the letters begin with `:`, so that the caller reports mistakes.
  bool is_quiet;
};

#define COMPLAIN(call, format, ...)                                                                                    \
  if (opterr && !(call)->is_quiet) fprintf(stderr, "%s: " format "\n", (call)->words[0], __VA_ARGS__)

static bool is_operand(const char *word) { return word[0] != '-' || !word[1]; }

/// Moves the words that were taken since the skipped operands in front of those.
static void gather_operands(char **words) {
  if (skipped_end > optind) skipped_end = optind;
  if (skipped_start > optind) skipped_start = optind;
  for (; skipped_end < optind; skipped_start++, skipped_end++) {
    char *taken = words[skipped_end];
    __builtin_memmove(words + skipped_start + 1, words + skipped_start, (skipped_end - skipped_start) * sizeof *words);
    words[skipped_start] = taken;
  }
}

static int take_letter(const struct call *call) {
  char letter = *cluster++;
  const char *entry = call->letters;
  while (*entry && *entry != letter) entry++;
  if (!*cluster) optind++;
  if (!*entry || letter == ':' || letter == ';') {
    COMPLAIN(call, "invalid option -- '%c'", letter);
    return bad_option = letter, '?';
  }
  if (entry[1] != ':') return *entry;
  char *rest = cluster;
  cluster = NULL;
  if (*rest) return optarg = rest, optind++, *entry;
  if (entry[2] == ':') return *entry;
  if (optind < call->count) return optarg = call->words[optind++], *entry;
  COMPLAIN(call, "option requires an argument -- '%c'", letter);
  return bad_option = letter, call->is_quiet ? ':' : '?';
}

/// The option that has this name, or else the only one that begins with it.
static const struct option *find_option(const struct option *options, const char *name, size_t length,
                                        bool *is_ambiguous) {
  const struct option *found = NULL;
  for (; options->name; options++) {
    if (strncmp(options->name, name, length)) continue;
    if (!options->name[length]) return *is_ambiguous = false, options;
    if (!found) found = options;
    *is_ambiguous |= found->has_arg != options->has_arg || found->flag != options->flag || found->val != options->val;
  }
  return found;
}

static int take_name(const struct call *call, const struct option *options, int *index) {
  char *name = call->words[optind++] + 2;
  size_t length = __unmaze_each(strcspn(name, "="));
  bool is_ambiguous = false;
  const struct option *option = find_option(options, name, length, &is_ambiguous);
  if (!option || is_ambiguous) {
    COMPLAIN(call, "%soption '--%s'%s", option ? "" : "unrecognized ", name, option ? " is ambiguous" : "");
    return bad_option = 0, '?';
  }
  if (name[length] && option->has_arg == no_argument) {
    COMPLAIN(call, "option '--%s' doesn't allow an argument", option->name);
    return bad_option = option->val, '?';
  }
  if (name[length]) {
    optarg = name + length + 1;
  } else if (option->has_arg == required_argument) {
    if (optind == call->count) {
      COMPLAIN(call, "option '--%s' requires an argument", option->name);
      return bad_option = option->val, call->is_quiet ? ':' : '?';
    }
    optarg = call->words[optind++];
  }
  if (index) *index = option - options;
  return option->flag ? (*option->flag = option->val, 0) : option->val;
}

static int take_option(int count, char **words, const char *letters, const struct option *options, int *index) {
  char ordering = *letters == '+' || *letters == '-' ? *letters++ : 0;
  struct call call = {count, words, letters, *letters == ':'};
  if (!optind) optind = skipped_start = skipped_end = 1, cluster = NULL;
  if (cluster && *cluster) return take_letter(&call);

  gather_operands(words);
  while (!ordering && optind < count && is_operand(words[optind])) skipped_end = ++optind;
  if (optind < count && !strcmp(words[optind], "--")) {
    optind++;
    gather_operands(words);
    optind = skipped_end = count;
  }
  if (optind >= count) return optind = skipped_start, -1;
  if (is_operand(words[optind])) return ordering == '+' ? -1 : (optarg = words[optind++], 1);
  if (options && words[optind][1] == '-') return cluster = NULL, take_name(&call, options, index);
  cluster = words[optind] + 1;
  return take_letter(&call);
}

int getopt_long(int count, char *const *words, const char *letters, const struct option *options, int *index) {
  optarg = NULL;
  int result = count < 1 ? -1 : take_option(count, (char **)words, letters, options, index);
  optopt = bad_option;
  return result;
}

int getopt(int count, char *const *words, const char *letters) {
  return getopt_long(count, words, letters, NULL, NULL);
}

int __posix_getopt(int count, char *const *words, const char *letters) {
  char in_order[strlen(letters) + 2];
  in_order[0] = '+';
  strcpy(in_order + (*letters != '+' && *letters != '-'), letters);
  return getopt(count, words, in_order);
}
