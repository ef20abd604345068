// What a process has of its own: `errno`, handlers for its exit and for signals, an environment and ids.
#include "model.h"
#include <signal.h>
#include <string.h>
#include <unistd.h>

void *__dso_handle;
/// Zero makes libstdc++ count references atomically.
char __libc_single_threaded;

int *__errno_location(void) {
  static _Thread_local int error;
  return &error;
}

struct handler {
  struct handler *next;
  void (*run)(void *);
  void *argument;
};

static struct handler *exit_handlers;
static _Thread_local struct handler *thread_exit_handlers;

static int add_handler(struct handler **list, void (*run)(void *), void *argument) {
  struct handler *handler = malloc(sizeof *handler);
  *handler = (struct handler){*list, run, argument};
  *list = handler;
  return 0;
}

/// A handler may add more.
static void run_handlers(struct handler **list) {
  for (struct handler *handler; (handler = *list);) {
    *list = handler->next;
    handler->run(handler->argument);
  }
}

int atexit(void (*run)(void)) { return add_handler(&exit_handlers, (void (*)(void *))run, NULL); }
int __cxa_atexit(void (*run)(void *), void *argument, void *library) {
  return add_handler(&exit_handlers, run, argument);
}

int __cxa_thread_atexit(void (*run)(void *), void *argument, void *library) {
  return add_handler(&thread_exit_handlers, run, argument);
}

void __unmaze_at_thread_exit(void) { run_handlers(&thread_exit_handlers); }

void __unmaze_at_exit(void) {
  __unmaze_at_thread_exit();
  run_handlers(&exit_handlers);
}

/// No signal comes from outside, so these matter only to `raise`.
static struct sigaction actions[NSIG];

int sigaction(int number, const struct sigaction *action, struct sigaction *old_action) {
  if (number < 1 || number >= NSIG || (action && (number == SIGKILL || number == SIGSTOP))) return errno = EINVAL, -1;
  struct sigaction old = actions[number];
  if (action) actions[number] = *action;
  if (old_action) *old_action = old;
  return 0;
}

sighandler_t signal(int number, sighandler_t handler) {
  struct sigaction action = {.sa_handler = handler, .sa_flags = SA_RESTART};
  return sigaction(number, &action, &action) ? SIG_ERR : action.sa_handler;
}

sighandler_t __sysv_signal(int number, sighandler_t handler) {
  struct sigaction action = {.sa_handler = handler, .sa_flags = SA_RESETHAND};
  return sigaction(number, &action, &action) ? SIG_ERR : action.sa_handler;
}

int raise(int number) {
  if (number < 0 || number >= NSIG) return errno = EINVAL, -1;
  struct sigaction *action = &actions[__unmaze_each(number)];
  sighandler_t handler = action->sa_handler;
  if (!number || handler == SIG_IGN) return 0;
  if (handler == SIG_DFL && number == SIGABRT) abort();
  if (handler == SIG_DFL || (action->sa_flags & SA_SIGINFO)) __unmaze_unsupported("a signal that has no plain handler");
  if (action->sa_flags & SA_RESETHAND) action->sa_handler = SIG_DFL;
  handler(number);
  return 0;
}

int sigemptyset(sigset_t *set) { return __builtin_memset(set, 0, sizeof *set), 0; }
int sigfillset(sigset_t *set) { return __builtin_memset(set, 0xff, sizeof *set), 0; }

int sigaddset(sigset_t *set, int number) {
  if (number < 1 || number >= NSIG) return errno = EINVAL, -1;
  set->__val[0] |= 1ul << (number - 1);
  return 0;
}

static char *no_variables[1];
char **environ = no_variables;
extern char **__environ __attribute__((alias("environ")));

/// The entry for the name of that length, or the null that ends the list.
static char **find_variable(const char *name, size_t length) {
  char **entry = environ ? environ : no_variables;
  while (*entry && (strncmp(*entry, name, length) || (*entry)[length] != '=')) entry++;
  return entry;
}

char *getenv(const char *name) {
  size_t length = strlen(name);
  char *entry = *find_variable(name, length);
  return entry ? entry + length + 1 : NULL;
}
EXPORT(secure_getenv, getenv);

static bool is_name(const char *name) { return *name && !strchr(name, '='); }

int unsetenv(const char *name) {
  if (!is_name(name)) return errno = EINVAL, -1;
  for (char **entry = find_variable(name, strlen(name)); *entry; entry++) entry[0] = entry[1];
  return 0;
}

int putenv(char *assignment) {
  size_t length = strcspn(assignment, "=");
  if (!assignment[length]) return unsetenv(assignment);
  char **entry = find_variable(assignment, length);
  if (*entry) return *entry = assignment, 0;
  size_t count = environ ? entry - environ : 0;
  char **longer = calloc(count + 2, sizeof *longer);
  __builtin_memcpy(longer, environ, count * sizeof *longer);
  longer[count] = assignment;
  environ = longer;
  return 0;
}

int setenv(const char *name, const char *value, int replaces) {
  if (!is_name(name)) return errno = EINVAL, -1;
  if (!replaces && getenv(name)) return 0;
  char *assignment = malloc(strlen(name) + strlen(value) + 2);
  stpcpy(stpcpy(stpcpy(assignment, name), "="), value);
  return putenv(assignment);
}

pid_t getpid(void) {
  static bool is_chosen;
  static uint32_t choice;
  if (!is_chosen) __unmaze_choose(&choice, sizeof choice), is_chosen = true;
  return 1 + choice % (1 << 22);
}

uid_t getuid(void) {
  static bool is_chosen;
  static uid_t choice;
  if (!is_chosen) __unmaze_choose(&choice, sizeof choice), is_chosen = true;
  return choice;
}
EXPORT(geteuid, getuid);
