// What compiled C++ calls besides exceptions and casts: guards of statics, and the other forms of `new`.
#include "threading.h"
#include <new>

using std::align_val_t, std::nothrow_t;

const nothrow_t std::nothrow{};

// A program may replace any of these, and the others then call its form.
#define WEAK __attribute__((weak))

#define FORMS(new_, delete_)                                                                                           \
  WEAK void *operator new_(size_t size, const nothrow_t &) noexcept {                                                  \
    try {                                                                                                              \
      return operator new_(size);                                                                                      \
    } catch (...) {                                                                                                    \
      return nullptr;                                                                                                  \
    }                                                                                                                  \
  }                                                                                                                    \
  WEAK void operator delete_(void *block, const nothrow_t &) noexcept { operator delete_(block); }                     \
  WEAK void *operator new_(size_t size, align_val_t alignment) {                                                       \
    void *block = operator new_(size, alignment, std::nothrow);                                                        \
    return block ? block : throw std::bad_alloc();                                                                     \
  }                                                                                                                    \
  WEAK void *operator new_(size_t size, align_val_t alignment, const nothrow_t &) noexcept {                           \
    void *block;                                                                                                       \
    return posix_memalign(&block, pick(size_t(alignment) < sizeof block, sizeof block, size_t(alignment)), size)       \
               ? nullptr                                                                                               \
               : block;                                                                                                \
  }                                                                                                                    \
  WEAK void operator delete_(void *block, align_val_t) noexcept { free(block); }                                       \
  WEAK void operator delete_(void *block, size_t, align_val_t alignment) noexcept {                                    \
    operator delete_(block, alignment);                                                                                \
  }                                                                                                                    \
  WEAK void operator delete_(void *block, align_val_t alignment, const nothrow_t &) noexcept {                         \
    operator delete_(block, alignment);                                                                                \
  }

FORMS(new, delete)
FORMS(new[], delete[])

static std::new_handler on_failed_new;

std::new_handler std::get_new_handler() noexcept { return on_failed_new; }

std::new_handler std::set_new_handler(new_handler handler) noexcept {
  new_handler old = on_failed_new;
  on_failed_new = handler;
  return old;
}

/// Compiled code reads only the first byte.
struct Guard {
  bool is_done;
  unsigned once;
};

extern "C" {

int __cxa_guard_acquire(Guard *guard) { return begin_once(&guard->once); }
void __cxa_guard_abort(Guard *guard) { end_once(&guard->once, false); }

void __cxa_guard_release(Guard *guard) {
  __atomic_store_n(&guard->is_done, true, __ATOMIC_RELEASE);
  end_once(&guard->once, true);
  note("is done with %", guard);
}

void __cxa_pure_virtual() { __unmaze_fault("abort", "a pure virtual function is called"); }
void __cxa_deleted_virtual() { __unmaze_fault("abort", "a deleted virtual function is called"); }
}
