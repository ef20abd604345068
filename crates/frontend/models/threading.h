// The executor's builtins for threads, and what the models of threads share.
#pragma once
#include "model.h"

#ifdef __cplusplus
extern "C" {
#endif

/// `entry` must not return. Its argument is the new thread's handle.
void __unmaze_thread_spawn(void (*entry)(void *), void *handle);
/// 0 for the main thread.
uint64_t __unmaze_thread_number(void);
/// Waits until a thread has finished. The main one's handle is null.
void __unmaze_thread_join(void *handle);
__attribute__((noreturn)) void __unmaze_thread_finish(void);

// A lock is a word of 32 bits. Taking it acquires, and gives its value. If a put follows, the two are one update.
uint64_t __unmaze_thread_take(void *word);
/// These wait for a value that is not, or that is, `value`. A put must follow, unless the word will never change again.
uint64_t __unmaze_thread_take_unless(void *word, uint64_t value);
uint64_t __unmaze_thread_take_if(void *word, uint64_t value);
void __unmaze_thread_put(void *word, uint64_t value);
/// A store by the lock's holder.
void __unmaze_thread_set(void *word, uint64_t value);
/// A word of 64 bits beside an object. It starts as zero, outlives the object, and does not synchronise.
#define GHOST(object) ((void *)((uintptr_t)(object) | UINT64_C(1) << 63))

/// A number below `ways`. The search tries each.
uint64_t __unmaze_thread_choice(uint64_t ways);
/// Waits for ever.
__attribute__((noreturn)) void __unmaze_thread_sleep(void);
/// If the thread is stuck while `*word & mask` is `value`, that is no deadlock: another schedule has it go on.
/// A null word clears all its alarms.
void __unmaze_thread_alarm(void *word, uint64_t mask, uint64_t value);
/// Waits for `count` threads, and gives the round, from 1.
uint64_t __unmaze_thread_barrier(void *barrier, uint64_t count);

// A thread that comes back to one of these two having changed nothing stops there, as it does at the head of a loop.
void __unmaze_thread_at_wait(void);
void __unmaze_thread_at_rest(void);
/// For a change that the executor would not count: one of a ghost word, or one of a lock's word that is later undone.
void __unmaze_thread_progress(void);
/// Stops a thread whose choice has turned out wrong.
__attribute__((noreturn)) void __unmaze_thread_redundant(void);
/// Whether the thread has itself written what it last took.
int __unmaze_thread_was_alone(void);

/// Adds a move to the interleaving. `%` stands for the name of `subject`, which may be a thread's handle.
/// Each move is one turn of native/scheduler.c, which takes from it whether the call has its `other_outcome`.
void __unmaze_thread_note(const char *text, const void *subject, uint64_t other_outcome);
INLINE void note(const char *text, const void *subject) { __unmaze_thread_note(text, subject, false); }
/// 0 if the program does not refer to that function, 2 if it may use its result, and else 1.
uint64_t __unmaze_thread_uses(const char *function);

#define MISUSE(message) __unmaze_fault("thread-misuse", message)

/// Goes before a wait that cancelling would end. `end_wait` goes after it.
void begin_wait(void) SHARED(begin_wait);
INLINE void end_wait(void) { __unmaze_thread_alarm(NULL, 0, 0); }
/// Lets cancelling be the reason that the thread does not wait for ever.
void heed_cancelling(void) SHARED(heed_cancelling);

/// Whether the caller is the one to run what must run once. If so, it must then say whether that is done.
bool begin_once(void *word) SHARED(begin_once);
void end_once(void *word, bool is_done) SHARED(end_once);

#ifdef __cplusplus
}
#endif
