// What libstdc++ keeps in its library of `std::thread`, `std::condition_variable`, `std::call_once`, futures and clocks.
#include "threading.h"
#include <condition_variable>
#include <future>
#include <mutex>
#include <thread>

namespace std {
namespace {

void *run_state(void *state) noexcept {
  thread::_State_ptr(static_cast<thread::_State *>(state))->_M_run();
  return nullptr;
}

void check(int error) {
  if (error) __throw_system_error(error);
}

struct FutureCategory final : error_category {
  const char *name() const noexcept override { return "future"; }

  string message(int code) const override {
    switch (future_errc(code)) {
    case future_errc::future_already_retrieved: return "Future already retrieved";
    case future_errc::promise_already_satisfied: return "Promise already satisfied";
    case future_errc::no_state: return "No associated state";
    case future_errc::broken_promise: return "Broken promise";
    default: return "Unknown error";
    }
  }
};

[[clang::no_destroy]] const FutureCategory the_future_category;

/// A wait on a futex may return for no reason, so its caller loops, and the loop counts as waiting.
bool is_in_time(bool has_limit) { return !has_limit || !__unmaze_thread_choice(2); }

} // namespace

thread::_State::~_State() = default;

void thread::_M_start_thread(_State_ptr state, void (*)()) {
  check(pthread_create(&_M_id._M_thread, nullptr, run_state, state.release()));
}

void thread::join() {
  check(joinable() ? pthread_join(_M_id._M_thread, nullptr) : EINVAL);
  _M_id = id();
}

void thread::detach() {
  check(joinable() ? pthread_detach(_M_id._M_thread) : EINVAL);
  _M_id = id();
}

static chrono::nanoseconds read_clock() {
  timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return chrono::seconds(now.tv_sec) + chrono::nanoseconds(now.tv_nsec);
}

chrono::steady_clock::time_point chrono::steady_clock::now() noexcept { return time_point(read_clock()); }
chrono::system_clock::time_point chrono::system_clock::now() noexcept { return time_point(read_clock()); }

unsigned thread::hardware_concurrency() noexcept { return 2; }

condition_variable::condition_variable() noexcept = default;
condition_variable::~condition_variable() noexcept = default;
void condition_variable::wait(unique_lock<mutex> &lock) { _M_cond.wait(*lock.mutex()); }
void condition_variable::notify_one() noexcept { _M_cond.notify_one(); }
void condition_variable::notify_all() noexcept { _M_cond.notify_all(); }

__thread void *__once_callable;
__thread void (*__once_call)();
extern "C" void __once_proxy() { __once_call(); }

const error_category &future_category() noexcept { return the_future_category; }
future_error::~future_error() noexcept {}
const char *future_error::what() const noexcept { return logic_error::what(); }
void __throw_future_error(int code) { throw future_error(future_errc(code)); }
__future_base::_Result_base::_Result_base() = default;
__future_base::_Result_base::~_Result_base() = default;

bool __atomic_futex_unsigned_base::_M_futex_wait_until(unsigned *, unsigned, bool has_limit, chrono::seconds,
                                                       chrono::nanoseconds) {
  return is_in_time(has_limit);
}

bool __atomic_futex_unsigned_base::_M_futex_wait_until_steady(unsigned *, unsigned, bool has_limit, chrono::seconds,
                                                              chrono::nanoseconds) {
  return is_in_time(has_limit);
}

void __atomic_futex_unsigned_base::_M_futex_notify_all(unsigned *) {}

} // namespace std
