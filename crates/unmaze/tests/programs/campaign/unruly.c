// Misbehaves as MISCHIEF says whenever byte 16 is 'X', and has a bug behind three tests.
#include "main.h"
#include <fcntl.h>
#include <setjmp.h>
#include <signal.h>
#include <unistd.h>

static sigjmp_buf recovered;
static volatile uint32_t sink;

static int is(const char *mischief) { return !strcmp(getenv("MISCHIEF"), mischief); }

static void recover(int signal) { siglongjmp(recovered, signal); }

__attribute__((constructor)) static void start(void) {
  if (is("slow-start")) sleep(30);
}

// Overwrites the start of each shared mapping, which is where a wild write would land.
static void scribble(uint8_t value) {
  char line[512], permissions[8];
  FILE *maps = fopen("/proc/self/maps", "r");
  for (unsigned long start, end; maps && fgets(line, sizeof line, maps);)
    if (sscanf(line, "%lx-%lx %7s", &start, &end, permissions) == 3 && !strcmp(permissions, "rw-s"))
      memset((void *)start, value, end - start < (2 << 20) ? end - start : (2 << 20));
  if (maps) fclose(maps);
}

static void misbehave(const uint8_t *data) {
  if (is("fork")) {
    if (!fork()) setsid(), fork(), sleep(600), _exit(0);
  } else if (is("exit")) {
    exit(data[17]);
  } else if (is("catch")) {
    signal(SIGSEGV, recover);
    if (!sigsetjmp(recovered, 1)) *(volatile int *)(uintptr_t)(sink & 0) = 1;
  } else if (is("close")) {
    for (int descriptor = 0; descriptor < 1024; descriptor++) close(descriptor);
  } else if (is("delete")) {
    if (input_path) unlink(input_path);
  } else if (is("flood")) {
    static char noise[1 << 20];
    for (int i = 0; i < 16; i++) fwrite(noise, 1, sizeof noise, stdout), fwrite(noise, 1, sizeof noise, stderr);
  } else if (is("trace")) {
    uint32_t hash = 0;
    for (int i = 0; i < 10000000; i++) hash = hash * 31 + data[i & 15];
    sink = hash;
  } else if (is("scribble")) {
    scribble(data[17]);
  }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  if (size < 18) return 0;
  if (data[16] == 'X') misbehave(data);
  uint32_t words[3];
  memcpy(words, data, sizeof words);
  if (words[0] == 0x1badb002 && (sink = 1) && words[1] == 0xfeedface && (sink = 2) && words[2] == 0x8badf00d) {
    fputs("the goal\n", stderr);
    abort();
  }
  return 0;
}
