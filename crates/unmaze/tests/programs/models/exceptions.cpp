// Throwing, catching, casting and allocating.
#include <cstdio>
#include <functional>
#include <memory>
#include <stdexcept>
#include <string>
#include <system_error>
#include <vector>

struct Noisy {
  int id;
  Noisy(int id) : id(id) {}
  Noisy(const Noisy &other) : id(other.id + 1) {}
  virtual ~Noisy() { std::printf("~%d/%d ", id, std::uncaught_exceptions()); }
};

struct Top {
  int top = 1;
  virtual ~Top() = default;
};
struct Left : virtual Top {
  int left = 2;
};
struct Right : virtual Top {
  int right = 3;
};
struct Diamond : Left, Right {};
struct First : Top {};
struct Second : Top {};
struct Twice : First, Second {};
struct Hidden : private Top {
  Top *top_part() { return this; }
};

template <class Action> void attempt(Action action) {
  try {
    Noisy local(10);
    action();
  } catch (const Right &right) {
    std::printf("right %d %d", right.right, right.top);
  } catch (const Top &) {
    std::printf("top");
  } catch (const Right *right) {
    std::printf("right pointer %d", right ? right->right : 0);
  } catch (const int *const *) {
    std::printf("pointer to pointer");
  } catch (const char *text) {
    std::printf("text %s", text);
  } catch (void *) {
    std::printf("some pointer");
  } catch (Noisy copy) {
    std::printf("copy %d ", copy.id);
  } catch (int value) {
    std::printf("int %d", value);
  } catch (const std::logic_error &error) {
    std::printf("logic %s", error.what());
  } catch (const std::exception &error) {
    std::printf("%s %s", typeid(error).name(), error.what());
  } catch (...) {
    std::printf("other");
  }
  std::puts("");
}

static Noisy &only() {
  static Noisy made(90);
  return made;
}

int main() {
  Diamond diamond;
  Twice twice;
  Hidden hidden;
  int number, *pointer = &number;
  attempt([] { throw 7; });
  attempt([] { throw 7L; });
  attempt([] { throw "literal"; });
  attempt([] { throw nullptr; });
  attempt([] { throw Diamond(); });
  attempt([] { throw Left(); });
  attempt([] { throw Twice(); });
  attempt([] { throw Hidden(); });
  attempt([] { throw Noisy(20); });
  attempt([&] { throw &diamond; });
  attempt([&] { throw &twice; });
  attempt([&] { throw &pointer; });
  attempt([] { std::vector<int>(2).at(5); });
  attempt([] { std::stoi("x"); });
  attempt([] { std::function<void()>()(); });
  attempt([] { std::shared_ptr<int>(std::weak_ptr<int>()); });
  attempt([] { throw std::system_error(ENOENT, std::generic_category(), "open"); });
  attempt([&] { (void)dynamic_cast<Twice &>(static_cast<Top &>(diamond)); });
  attempt([] {
    try {
      throw Noisy(30);
    } catch (Noisy &thrown) {
      try {
        throw;
      } catch (Noisy &again) {
        again.id += 10;
      }
      throw;
    }
  });
  attempt([] {
    std::exception_ptr kept;
    try {
      throw Noisy(50);
    } catch (...) {
      kept = std::current_exception();
    }
    std::rethrow_exception(kept);
  });
  attempt([] { std::rethrow_exception(std::make_exception_ptr(std::range_error("made"))); });

  Top *top = &diamond, *first = static_cast<First *>(&twice);
  std::printf("%d %d %d %d %d %d\n", dynamic_cast<Right *>(top)->right,
              dynamic_cast<Left *>(static_cast<Right *>(&diamond))->left, !dynamic_cast<First *>(top),
              dynamic_cast<Twice *>(first) == &twice, dynamic_cast<Second *>(first) == &twice,
              !dynamic_cast<Hidden *>(hidden.top_part()));

  struct alignas(64) Aligned {
    char bytes[64];
  };
  delete new Aligned, delete[] new (std::nothrow) int[3];
  std::printf("%d %d\n", only().id, only().id);
}
