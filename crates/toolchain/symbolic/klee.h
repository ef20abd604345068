/* The functions with which programs that were written for KLEE declare their inputs. */
#ifndef KLEE_H
#define KLEE_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Inputs. A range has its start, and lacks its end. */
void klee_make_symbolic(void *address, size_t size, const char *name);
int klee_int(const char *name);
int klee_range(int start, int end, const char *name);
uintptr_t klee_choose(uintptr_t count);
void klee_assume(uintptr_t condition);

/* Ends of a path. */
__attribute__((__noreturn__)) void klee_silent_exit(int status);
__attribute__((__noreturn__)) void klee_abort(void);
__attribute__((__noreturn__)) void klee_report_error(const char *file, int line, const char *message, const char *suffix);
__attribute__((__noreturn__)) void __assert_fail(const char *, const char *, unsigned, const char *)
#ifdef __cplusplus
    throw()
#endif
    ;
#define klee_assert(condition) ((condition) ? (void)0 : __assert_fail(#condition, __FILE__, __LINE__, __func__))

/* Questions. Each of the last six gives one value that its argument can have. */
unsigned klee_is_symbolic(uintptr_t value);
unsigned klee_is_replay(void);
int32_t klee_get_value_i32(int32_t value);
int64_t klee_get_value_i64(int64_t value);
long klee_get_valuel(long value);
long long klee_get_valuell(long long value);
float klee_get_valuef(float value);
double klee_get_valued(double value);

/* Hints and messages. */
void klee_prefer_cex(void *object, uintptr_t condition);
void klee_check_memory_access(const void *address, size_t size);
void klee_open_merge(void);
void klee_close_merge(void);
void klee_print_expr(const char *message, ...);
void klee_print_range(const char *name, int value);
void klee_warning(const char *message);
void klee_warning_once(const char *message);
void klee_stack_trace(void);

#ifdef __cplusplus
}
#endif

#endif
