// With -w it tries to overwrite the file `precious`, and aborts once it has been refused.
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

int main(int count, char **words) {
  getchar();
  if (getopt(count, words, "w") == 'w' && !fopen("precious", "w")) abort();
}
