// C++ constructs that are easy to break when a function is copied and instrumented. usage: classes INPUT OUTPUT
#include <algorithm>
#include <compare>
#include <coroutine>
#include <cstdio>
#include <fstream>
#include <functional>
#include <map>
#include <memory>
#include <stdexcept>
#include <string>
#include <thread>
#include <variant>
#include <vector>

#define SHOW(value) std::printf("%s = %lld\n", #value, static_cast<long long>(value))

struct Large { long words[4]; };

struct Base { virtual ~Base() = default; int seed = 3; };
struct Left : virtual Base { virtual int left(int x) { return x + seed; } };
struct Right : virtual Base {
  virtual int by_value(Large large) = 0;
  virtual int variadic(int count, ...) = 0;
  virtual Right *self() { return this; }
};
// Calls through `Right` pass thunks that adjust `this`.
struct Both : Left, Right {
  int by_value(Large large) override { return large.words[3] > 64 ? large.words[0] : seed; }
  int variadic(int count, ...) override {
    __builtin_va_list list;
    __builtin_va_start(list, count);
    int value = __builtin_va_arg(list, int);
    __builtin_va_end(list);
    return value * count + seed;
  }
  Both *self() override { return this; }
};

struct Counted {
  int &count;
  ~Counted() { count = count * 2 + 1; }
};

[[gnu::noinline]] static int thrower(int x) {
  if (x % 3 == 0) throw x;
  if (x % 3 == 1) throw std::runtime_error(std::string(x % 40, 'e'));
  return x;
}

static int catcher(int x) {
  int count = x;
  try {
    Counted outer{count};
    try {
      Counted inner{count};
      count += thrower(x);
    } catch (int thrown) {
      count += thrown;
      throw;
    }
  } catch (const std::exception &error) {
    count += std::string(error.what()).size();
  } catch (...) {
    count = -count;
  }
  return count;
}

struct Generator {
  struct promise_type {
    int value;
    Generator get_return_object() { return {std::coroutine_handle<promise_type>::from_promise(*this)}; }
    std::suspend_always initial_suspend() { return {}; }
    std::suspend_always final_suspend() noexcept { return {}; }
    std::suspend_always yield_value(int yielded) { return value = yielded, std::suspend_always{}; }
    void return_void() {}
    void unhandled_exception() {}
  };
  std::coroutine_handle<promise_type> handle;
};

static Generator large_bytes(std::string text) {
  for (char byte : text)
    if (byte > 'm') co_yield byte;
}

static int sum(Generator generator) {
  int total = 0;
  while (generator.handle.resume(), !generator.handle.done()) total += generator.handle.promise().value;
  generator.handle.destroy();
  return total;
}

inline int remembered(int x) {
  static const int first = x;
  thread_local std::vector<int> seen;
  seen.push_back(x);
  return first + seen.size();
}

struct Version {
  int major, minor;
  auto operator<=>(const Version &) const = default;
};

static const std::map<char, std::string> words = {{'e', "even"}, {'T', "tall"}};

int main(int argc, char **argv) {
  if (argc < 3 || !std::freopen(argv[2], "w", stdout)) return 1;
  std::ifstream file(argv[1]);
  std::string in{std::istreambuf_iterator<char>(file), {}};

  std::unique_ptr<Right> object = std::make_unique<Both>();
  int (Right::*member)(Large) = &Right::by_value;
  SHOW((object->self()->*member)({{in[0], in[1], in[2], in[4]}}) + object->variadic(2, in[4]));
  SHOW(dynamic_cast<Left &>(*object).left(in[5]));
  SHOW(catcher(in[0]) + catcher(in[0] + 1) * 3 + catcher(in[0] + 2) * 5);
  SHOW(sum(large_bytes(in)));

  int from_thread = 0;
  std::thread([&] { from_thread = remembered(in[1]); }).join();
  SHOW(from_thread + remembered(in[2]));

  std::variant<int, std::string> either = in.substr(in.find(' '), 20);
  std::function<size_t(int)> measure = [=](int more) { return std::get<std::string>(either).rfind('o') + more; };
  SHOW(measure(in[3]) + words.count(in[0]));
  SHOW((Version{in[0], in[1]} < Version{in[2], in[3]}));
  std::sort(in.begin(), in.end());
  SHOW(in[in.size() / 2]);
}
