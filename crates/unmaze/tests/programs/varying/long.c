// Aborts for two long options with certain values. It takes no other input, and leaves `main` by `pthread_exit`.
#include <getopt.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

int main(int count, char **words) {
  static const struct option options[] = {
      {"format", required_argument, NULL, 300}, {"width", optional_argument, NULL, 301}, {"quiet", 0, NULL, 302}, {0}};
  const char *format = "plain";
  long width = 0;
  for (int key; (key = getopt_long(count, words, "", options, NULL)) != -1;) {
    if (key == 300) format = optarg;
    if (key == 301 && optarg) width = strtol(optarg, NULL, 10);
  }
  if (!strcmp(format, "hexadecimal") && width == 70001) abort();
  pthread_exit(NULL);
}
