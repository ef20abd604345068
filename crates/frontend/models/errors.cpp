// The standard exception classes and error categories, and the functions by which the headers throw.
#include "model.h"
#include <bits/shared_ptr.h>
#include <bits/std_function.h>
#include <ios>
#include <stdarg.h>
#include <stdexcept>
#include <stdio.h>
#include <string.h>
#include <system_error>

namespace std {

#define PLAIN_EXCEPTION(Class, text)                                                                                   \
  Class::~Class() noexcept {}                                                                                          \
  const char *Class::what() const noexcept { return text; }

PLAIN_EXCEPTION(exception, "std::exception")
PLAIN_EXCEPTION(bad_exception, "std::bad_exception")
PLAIN_EXCEPTION(bad_alloc, "std::bad_alloc")
PLAIN_EXCEPTION(bad_array_new_length, "std::bad_array_new_length")
PLAIN_EXCEPTION(bad_cast, "std::bad_cast")
PLAIN_EXCEPTION(bad_typeid, "std::bad_typeid")
PLAIN_EXCEPTION(bad_function_call, "bad_function_call")
PLAIN_EXCEPTION(bad_weak_ptr, "bad_weak_ptr")

// Copies share their text, so that what `what` gave lasts as long as any of them. A count lies before it.
static long *references_to(const char *text) { return (long *)text - 1; }

__cow_string::__cow_string(const char *text, size_t length) {
  auto block = static_cast<long *>(malloc(sizeof(long) + length + 1));
  auto copy = reinterpret_cast<char *>(block + 1);
  *block = 1;
  __builtin_memcpy(copy, text, length);
  copy[length] = 0;
  _M_p = copy;
}

__cow_string::__cow_string(const string &text) : __cow_string(text.data(), text.size()) {}

__cow_string::__cow_string(const __cow_string &other) noexcept : _M_p(other._M_p) {
  __atomic_add_fetch(references_to(_M_p), 1, __ATOMIC_ACQ_REL);
}

__cow_string::~__cow_string() {
  if (!__atomic_sub_fetch(references_to(_M_p), 1, __ATOMIC_ACQ_REL)) free(references_to(_M_p));
}

__cow_string &__cow_string::operator=(const __cow_string &other) noexcept {
  __cow_string copy(other);
  swap(_M_p, copy._M_p);
  return *this;
}

#define ERROR_WITH_TEXT(Class)                                                                                         \
  Class::Class(const string &text) : _M_msg(text) {}                                                                   \
  Class::Class(const char *text) : _M_msg(text, strlen(text)) {}                                                       \
  Class::Class(const Class &other) noexcept : _M_msg(other._M_msg) {}                                                  \
  Class::Class(Class &&other) noexcept : _M_msg(other._M_msg) {}                                                       \
  Class &Class::operator=(const Class &other) noexcept { return _M_msg = other._M_msg, *this; }                        \
  Class &Class::operator=(Class &&other) noexcept { return _M_msg = other._M_msg, *this; }                             \
  PLAIN_EXCEPTION(Class, _M_msg._M_p)                                                                                  \
  void __throw_##Class(const char *text) { throw Class(text); }

#define DERIVED_ERROR(Class, Base)                                                                                     \
  Class::Class(const string &text) : Base(text) {}                                                                     \
  Class::Class(const char *text) : Base(text) {}                                                                       \
  Class::~Class() noexcept {}                                                                                          \
  void __throw_##Class(const char *text) { throw Class(text); }

ERROR_WITH_TEXT(logic_error)
ERROR_WITH_TEXT(runtime_error)
DERIVED_ERROR(domain_error, logic_error)
DERIVED_ERROR(invalid_argument, logic_error)
DERIVED_ERROR(length_error, logic_error)
DERIVED_ERROR(out_of_range, logic_error)
DERIVED_ERROR(range_error, runtime_error)
DERIVED_ERROR(overflow_error, runtime_error)
DERIVED_ERROR(underflow_error, runtime_error)

/// The text has an index, which forks on its number of digits if it is symbolic.
void __throw_out_of_range_fmt(const char *format, ...) {
  char text[512];
  va_list arguments;
  va_start(arguments, format);
  size_t length = vsnprintf(text, sizeof text, format, arguments);
  va_end(arguments);
  throw out_of_range(string(text, least(length, sizeof text - 1)));
}

void __throw_bad_exception() { throw bad_exception(); }
void __throw_bad_alloc() { throw bad_alloc(); }
void __throw_bad_array_new_length() { throw bad_array_new_length(); }
void __throw_bad_cast() { throw bad_cast(); }
void __throw_bad_typeid() { throw bad_typeid(); }
void __throw_bad_function_call() { throw bad_function_call(); }

extern "C" void __cxa_bad_cast() { throw bad_cast(); }
extern "C" void __cxa_bad_typeid() { throw bad_typeid(); }
extern "C" void __cxa_throw_bad_array_new_length() { throw bad_array_new_length(); }

void __glibcxx_assert_fail(const char *, int, const char *, const char *condition) noexcept {
  __unmaze_fault("assertion", condition ? condition : "a check of the C++ library fails");
}

error_category::~error_category() {}
__cow_string error_category::_M_message(int code) const { return __cow_string(message(code)); }
error_condition error_category::default_error_condition(int code) const noexcept { return {code, *this}; }
bool error_category::equivalent(int code, const error_condition &condition) const noexcept {
  return default_error_condition(code) == condition;
}
bool error_category::equivalent(const error_code &code, int value) const noexcept {
  return *this == code.category() && code.value() == value;
}
error_condition error_code::default_error_condition() const noexcept {
  return category().default_error_condition(value());
}

namespace {

struct GenericCategory : error_category {
  const char *name() const noexcept override { return "generic"; }
  string message(int code) const override { return strerror(code); }
};

struct SystemCategory : GenericCategory {
  const char *name() const noexcept override { return "system"; }
  error_condition default_error_condition(int code) const noexcept override { return {code, generic_category()}; }
};

struct StreamCategory : error_category {
  const char *name() const noexcept override { return "iostream"; }
  string message(int code) const override {
    return io_errc(code) == io_errc::stream ? "iostream error" : "Unknown error";
  }
};

template <class Category> [[clang::no_destroy]] const Category only;

} // namespace

const error_category &_V2::generic_category() noexcept { return only<GenericCategory>; }
const error_category &_V2::system_category() noexcept { return only<SystemCategory>; }
const error_category &iostream_category() noexcept { return only<StreamCategory>; }

system_error::~system_error() noexcept {}
void __throw_system_error(int code) { throw system_error(code, generic_category()); }

ios_base::failure::failure(const string &text) : system_error(io_errc::stream, text) {}
ios_base::failure::failure(const string &text, const error_code &code) : system_error(code, text) {}
ios_base::failure::failure(const char *text, const error_code &code) : system_error(code, text) {}
ios_base::failure::~failure() noexcept {}
const char *ios_base::failure::what() const noexcept { return runtime_error::what(); }
void __throw_ios_failure(const char *text) { throw ios_base::failure(text); }
void __throw_ios_failure(const char *text, int code) {
  throw ios_base::failure(text, code ? error_code(code, system_category()) : io_errc::stream);
}

} // namespace std
