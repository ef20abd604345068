// Preloaded into a program that has no runtime, to record its stack at a fatal signal or when asked.
// The build script defines the names in capitals.
//
// A record is a line `SIGNAL ADDRESS STACK_POINTER IS_WRITE`, a line `OFFSET PATH` for each frame, and an empty line.
// Numbers are hexadecimal. All memory here is static, and no function is called that
// MemorySanitizer would check against its stale idea of our stack.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <execinfo.h>
#include <link.h>
#include <signal.h>
#include <stdint.h>
#include <sys/syscall.h>
#include <ucontext.h>
#include <unistd.h>

enum { DEEPEST = 2048, WRITE_BIT = 2 };

static char text[1 << 16], signal_stack[1 << 17], executable[4096];
static size_t length;
static void *frames[DEEPEST];

static void put(char letter) {
  if (length < sizeof text) text[length++] = letter;
}

static void put_number(uint64_t number, char after) {
  for (int shift = 60; shift >= 0; shift -= 4) put("0123456789abcdef"[number >> shift & 15]);
  put(after);
}

static void put_frame(uintptr_t address) {
  static Dl_info symbol;
  static struct link_map *object;
  int is_known = dladdr1((void *)address, &symbol, (void **)&object, RTLD_DL_LINKMAP);
  put_number(address - (is_known ? object->l_addr : 0), ' ');
  const char *path = !is_known ? "?" : *object->l_name ? object->l_name : executable;
  for (; *path; path++) put(*path == '\n' ? '?' : *path);
  put('\n');
}

static void on_signal(int signal, siginfo_t *info, void *context) {
  const greg_t *registers = ((ucontext_t *)context)->uc_mcontext.gregs;
  // Pending while we run, it ends the process as soon as we return.
  if (signal != SAMPLE_SIGNAL) raise(signal);
  uintptr_t interrupted = registers[REG_RIP], address = info->si_code > 0 ? (uintptr_t)info->si_addr : 0;
  length = 0;
  put_number(signal, ' ');
  put_number(address, ' ');
  put_number(registers[REG_RSP], ' ');
  put_number(info->si_code > 0 && signal == SIGSEGV && registers[REG_ERR] & WRITE_BIT, '\n');
  put_frame(interrupted);
  // A return address may belong to the next line, so it is moved back into its call.
  if (signal == SIGSEGV && address == interrupted) {
    put_frame(*(uintptr_t *)registers[REG_RSP] - 1);
  } else {
    int count = backtrace(frames, DEEPEST), own = 0;
    while (own < count && (uintptr_t)frames[own] != interrupted) own++;
    for (int i = own + 1; i < count; i++)
      if (i - own < MAX_FRAMES - OUTER_FRAMES || count - i <= OUTER_FRAMES) put_frame((uintptr_t)frames[i] - 1);
  }
  put('\n');
  syscall(SYS_write, RECORD_FD, text, length);
  // It was waiting in a system call, and would now go on to other code.
  if (signal == SAMPLE_SIGNAL && registers[REG_RAX] == -EINTR) syscall(SYS_exit_group, 0);
}

// Takes the signals that no sanitizer has. The program may still replace the handlers.
__attribute__((constructor)) static void install_handlers(void) {
  static const int signals[] = {SIGSEGV, SIGBUS, SIGABRT, SIGILL, SIGFPE, SIGTRAP, SIGSYS, SAMPLE_SIGNAL};
  static stack_t stack;
  static struct sigaction action;
  // The program that was started may be a script that has become this one.
  syscall(SYS_readlink, "/proc/self/exe", executable, sizeof executable - 1);
  // The first call loads the unwinder, which a process with a broken heap could not do.
  backtrace(frames, 1);
  sigaltstack(NULL, &stack);
  if (stack.ss_flags & SS_DISABLE) {
    stack = (stack_t){.ss_sp = signal_stack, .ss_size = sizeof signal_stack};
    sigaltstack(&stack, NULL);
  }
  for (size_t i = 0; i < sizeof signals / sizeof *signals; i++) {
    sigaction(signals[i], NULL, &action);
    if (action.sa_handler != SIG_DFL) continue;
    action.sa_sigaction = on_signal;
    action.sa_flags = SA_SIGINFO | SA_ONSTACK | (signals[i] == SAMPLE_SIGNAL ? 0 : SA_RESETHAND);
    sigaction(signals[i], &action, NULL);
  }
}
