// Options, the environment, the calendar, random numbers, errors and handlers.
#include "draw.h"
#include <arpa/inet.h>
#include <getopt.h>
#include <locale.h>
#include <signal.h>
#include <time.h>

static void take_options(void) {
  static int flag;
  static const struct option options[] = {
      {"all", 0, NULL, 'a'}, {"also", 2, NULL, 'l'}, {"be", 1, NULL, 'b'}, {"flag", 0, &flag, 7}, {0}};
  const char *words[8] = {"program"}, *letters = ONE_OF("ab:c::", "+ab:c::", "-ab:", ":ab:");
  int count = 1 + draw(7);
  for (int i = 1; i < count; i++)
    words[i] = ONE_OF("-a", "-ab", "-abx", "-c", "-cy", "-z", "--", "-", "one", "two", "--all", "--al", "--als=1",
                      "--b", "--flag", "--flag=1", "--no");
  optind = opterr = 0;
  for (int c, index = -1; (c = getopt_long(count, (char **)words, letters, options, &index)) != -1;)
    printf("%d %s %d %d %d, ", c, optarg, optind, index, c == '?' || c == ':' ? optopt : flag);
  printf("%d", optind);
  for (int i = 0; i < count; i++) printf(" %s", words[i]);
  puts("");
}

static void use_calendar(void) {
  time_t time = draw(2) ? draw_bits() >> 32 : (int64_t)draw_bits() >> 28;
  struct tm parts = *gmtime(&time);
  char text[200];
  size_t length = strftime(text, draw(8) ? sizeof text : 20, "%c|%A %B %d %I %j %p %w %y %z %Z %D %R%%", &parts);
  printf("%zu %s\n", length, length ? text : "");
  parts.tm_mon += draw(60) - 30, parts.tm_mday -= draw(400), parts.tm_sec += draw(100000);
  printf("%ld ", timegm(&parts));
  fputs(asctime(&parts), stdout);
}

static void on_signal(int number) { printf("signal %d\n", number); }
static void last(void) { puts("last"); }
static void first(void) { puts("first"), atexit(last); }

int main(void) {
  printf("%d %ld\n", rand(), lrand48());
  for (int round = 0; round < ROUNDS; round++) {
    take_options(), use_calendar();
    unsigned seed = draw_bits();
    if (round % 8 == 0) srand(seed), srand48(seed);
    printf("%d %ld %a %d %x\n", rand(), random(), drand48(), rand_r(&seed), (htonl)(seed));
  }
  setenv("MODEL_A", "1", 0), setenv("MODEL_A", "2", 0), setenv("MODEL_B", "3", 1), putenv("MODEL_B=4");
  printf("%s %s %s", getenv("MODEL_A"), getenv("MODEL_B"), getenv("MODEL"));
  unsetenv("MODEL_A");
  printf(" %s %s\n", getenv("MODEL_A"), getenv("MODEL_B"));
  printf("%s %s %s %s\n", setlocale(LC_ALL, NULL), localeconv()->decimal_point, strerror(ERANGE), strerror(999));
  signal(SIGUSR1, on_signal), raise(SIGUSR1);
  atexit(last), atexit(first);
}
