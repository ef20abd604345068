// Throws and catches. The executor unwinds, and each landing pad asks here whether one of its handlers matches.
#include "types.h"
#include <bits/cxxabi_forced.h>
#include <exception>

using std::exception_ptr, std::type_info;

extern "C" [[noreturn]] void __unmaze_unwind(void *flight);

namespace {

/// Lies just before a thrown object.
struct alignas(16) Header {
  const type_info *type;
  void (*destroy)(void *);
  /// Its flights and `exception_ptr`s.
  int references;
};

/// One throw of an object, until the last handler that caught it has ended. `rethrow_exception` starts another.
struct Flight {
  void *object;
  /// What the handler that matched last gets.
  void *adjusted;
  Flight *caught_before;
  int active_handlers;
  bool is_rethrown;
};

thread_local Flight *caught;
thread_local int uncaught;
std::terminate_handler on_terminate;

Header *header_of(void *object) { return static_cast<Header *>(object) - 1; }
void retain(void *object) { __atomic_add_fetch(&header_of(object)->references, 1, __ATOMIC_ACQ_REL); }

void release(void *object) {
  Header *header = header_of(object);
  if (__atomic_sub_fetch(&header->references, 1, __ATOMIC_ACQ_REL)) return;
  if (header->destroy) header->destroy(object);
  free(header);
}

[[noreturn]] void launch(void *object) {
  auto flight = static_cast<Flight *>(malloc(sizeof(Flight)));
  *flight = {object, object};
  retain(object);
  uncaught++;
  __unmaze_unwind(flight);
}

} // namespace

namespace __cxxabiv1 {

__forced_unwind::~__forced_unwind() throw() {}

extern "C" {

void *__cxa_allocate_exception(size_t size) noexcept {
  return static_cast<Header *>(malloc(sizeof(Header) + size)) + 1;
}
void __cxa_free_exception(void *object) noexcept { free(header_of(object)); }

__cxa_refcounted_exception *__cxa_init_primary_exception(void *object, type_info *type,
                                                         void (*destroy)(void *)) noexcept {
  *header_of(object) = {type, destroy};
  return reinterpret_cast<__cxa_refcounted_exception *>(header_of(object));
}

void __cxa_throw(void *object, type_info *type, void (*destroy)(void *)) {
  __cxa_init_primary_exception(object, type, destroy);
  launch(object);
}

void __cxa_rethrow() {
  if (!caught) std::terminate();
  // Its handler may be throwing it already, if this call comes from a destructor.
  if (caught->is_rethrown) launch(caught->object);
  caught->is_rethrown = true;
  uncaught++;
  __unmaze_unwind(caught);
}

/// The upper half of an address numbers its object.
int __unmaze_type_id(const type_info *type) { return (reinterpret_cast<uintptr_t>(type) >> 32) % INT32_MAX + 1; }

int __unmaze_catches(int selector, Flight *flight, const type_info *wanted) {
  if (selector) return selector;
  const type_info *thrown = header_of(flight->object)->type;
  void *object = thrown->__is_pointer_p() ? *static_cast<void **>(flight->object) : flight->object;
  if (wanted && !handler_takes(wanted, thrown, &object)) return 0;
  flight->adjusted = object;
  return __unmaze_type_id(wanted);
}

void *__cxa_get_exception_ptr(Flight *flight) noexcept { return flight->adjusted; }

void *__cxa_begin_catch(Flight *flight) noexcept {
  if (!flight->active_handlers++) flight->caught_before = caught, caught = flight;
  flight->is_rethrown = false;
  uncaught--;
  return flight->adjusted;
}

void __cxa_end_catch() {
  Flight *flight = caught;
  if (--flight->active_handlers) return;
  caught = flight->caught_before;
  if (flight->is_rethrown) return;
  void *object = flight->object;
  free(flight);
  release(object);
}

const type_info *__cxa_current_exception_type() noexcept { return caught ? header_of(caught->object)->type : nullptr; }

void __cxa_call_unexpected(Flight *flight) {
  __cxa_begin_catch(flight);
  std::terminate();
}

} // extern "C"
} // namespace __cxxabiv1

namespace std {

terminate_handler get_terminate() noexcept { return on_terminate ? on_terminate : abort; }

terminate_handler set_terminate(terminate_handler handler) noexcept {
  terminate_handler old = get_terminate();
  on_terminate = handler;
  return old;
}

void terminate() noexcept {
  if (on_terminate) on_terminate();
  abort();
}

int uncaught_exceptions() noexcept { return uncaught; }
bool uncaught_exception() noexcept { return uncaught; }

exception_ptr current_exception() noexcept { return exception_ptr(caught ? caught->object : nullptr); }
void rethrow_exception(exception_ptr pointer) { launch(pointer._M_exception_object); }

exception_ptr::exception_ptr(void *object) noexcept : _M_exception_object(object) { _M_addref(); }
const type_info *exception_ptr::__cxa_exception_type() const noexcept { return header_of(_M_exception_object)->type; }

void exception_ptr::_M_addref() noexcept {
  if (_M_exception_object) retain(_M_exception_object);
}

void exception_ptr::_M_release() noexcept {
  if (_M_exception_object) release(_M_exception_object);
  _M_exception_object = nullptr;
}

nested_exception::~nested_exception() noexcept {}

} // namespace std
