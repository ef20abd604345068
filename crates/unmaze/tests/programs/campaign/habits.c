// A program that aborts unless it starts as a fresh process does, and then leaves as much behind as it can. HABIT adds
// something that a restored process cannot undo.
#define _GNU_SOURCE
#include <fcntl.h>
#include <fenv.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define EXPECT(condition) ((condition) ? (void)0 : abort())

static volatile int data = 7, sink;
static volatile char sparse[256 << 12];
static __thread volatile int own;
static volatile int *early;
static void *first_break;
static sigjmp_buf landing;

static void leap(int signal) { siglongjmp(landing, signal); }
static void count(int signal) { sink += signal; }
static void *work(void *result) { return result; }
static void leave(void) { EXPECT(data++ == 8); }

__attribute__((constructor)) static void start(void) {
  *(early = malloc(sizeof *early)) = 1;
  fesetround(FE_UPWARD);
  struct sigaction once = {.sa_handler = leap, .sa_flags = SA_RESETHAND};
  sigfillset(&once.sa_mask);
  sigaction(SIGFPE, &once, NULL);
}

__attribute__((destructor)) static void end(void) { EXPECT(data == 9); }

static void spoil_memory(const unsigned char *input) {
  EXPECT(data++ == 7 && !own++ && (*early)++ == 1 && !first_break && !getenv("SPOILT"));
  EXPECT(!sparse[input[0] << 12]++);
  first_break = sbrk(0);
  setenv("SPOILT", "", 1);
  for (int round = 0; round < 2; round++) {
    volatile char *blocks[8];
    for (int index = 0; index < 8; index++) {
      size_t size = (size_t)(input[1] + 1) << index + 4;
      blocks[index] = calloc(size, 1);
      EXPECT(!blocks[index][size / 2]++ && !blocks[index][size - 1]++);
    }
    for (int index = 0; index < 8 && !round; index++) free((void *)blocks[index]);
  }
  volatile char *wanted = (char *)0x70000000, *got = mmap((void *)wanted, 8192, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  EXPECT(got == wanted && !got[0]++ && !mprotect((void *)got, 4096, PROT_NONE));
}

static void spoil_kernel_state(const unsigned char *input) {
  EXPECT(fegetround() == FE_UPWARD && !fesetround(FE_DOWNWARD));
  EXPECT(fcntl(1, F_GETFD) == 0 && fcntl(2, F_GETFD) == 0 && fcntl(77, F_GETFD) < 0);
  EXPECT(dup2(2, 77) == 77 && !fcntl(2, F_SETFD, FD_CLOEXEC) && !fclose(stdout) && open("/dev/null", O_RDONLY) == 1);
  sigset_t blocked, before;
  sigemptyset(&blocked), sigaddset(&blocked, SIGUSR2);
  EXPECT(signal(SIGUSR1, count) == SIG_DFL && alarm(100) == 0);
  EXPECT(!sigprocmask(SIG_BLOCK, &blocked, &before) && !sigismember(&before, SIGUSR2));
  EXPECT(!sigprocmask(SIG_BLOCK, NULL, &before) && sigismember(&before, SIGUSR2));
  if (input[2] & 1 && !sigsetjmp(landing, 1)) sink = data / (data - 8);
}

static void indulge(char habit, const char *path) {
  pthread_t thread;
  void *result;
  int status;
  char name[64];
  switch (habit) {
    case 't':
      EXPECT(!pthread_create(&thread, NULL, work, &thread) && !pthread_join(thread, &result) && result == &thread);
      break;
    case 'f':
      if (!fork()) execlp("true", "true", NULL), _exit(1);
      EXPECT(wait(&status) > 0 && status == 0);
      break;
    case 's':
      EXPECT(!(sink = 0) && !raise(SIGUSR1) && sink == SIGUSR1);
      break;
    case 'c':
      EXPECT(umask(0777) != 0777 && fcntl(203, F_GETFD) < 0);
      break;
    case 'u':
      EXPECT(!unlink(path));
      break;
    case 'p':
    case 'q':
      // No fresh process finds its own number taken.
      sprintf(name, "numbers/%d-%ld", getpid(), time(NULL) / 10);
      if (mkdir(name, 0700)) habit == 'p' ? abort() : (void)sink++;
  }
}

int main(int argc, char **argv) {
  unsigned char input[8] = {0};
  FILE *file = argc > 1 ? fopen(argv[1], "rb") : stdin;
  if (fread(input, 1, sizeof input, file) < 4) input[3] = 0;
  atexit(leave);
  spoil_memory(input);
  spoil_kernel_state(input);
  // A capital letter makes it rare.
  char habit = *getenv("HABIT");
  if (habit >= 'a' || input[3] % 16 == 1) indulge(habit | 32, argv[1]);
  if (input[3] == 2) exit(3);
  if (input[3] == 3) _exit(4);
  return input[3] == 4;
}
