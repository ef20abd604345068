// Says which of the things that confinement decides it was able to do, and then aborts.
#include <netinet/in.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>

int main(void) {
  getchar();
  char scratch[4096];
  snprintf(scratch, sizeof scratch, "%s/note", getenv("TMPDIR"));
  struct sockaddr_in loopback = {.sin_family = AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
  int binds = bind(socket(AF_INET, SOCK_STREAM, 0), (struct sockaddr *)&loopback, sizeof loopback) == 0;
  fprintf(stderr, "reads %d scratch %d null %d writes %d binds %d\n", !!fopen("precious", "r"), !!fopen(scratch, "w"),
          !!fopen("/dev/null", "w"), !!fopen("precious", "a"), binds);
  abort();
}
