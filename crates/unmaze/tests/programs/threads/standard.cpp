// The threads of C++. A macro chooses the case.
#include <atomic>
#include <cassert>
#include <condition_variable>
#include <future>
#include <mutex>
#include <thread>

int main() {
  int count = 0;
#if CONDITION
  std::mutex mutex;
  std::condition_variable changed;
  std::thread sender([&] {
    {
      std::lock_guard<std::mutex> guard(mutex);
      count = 1;
    }
    changed.notify_one();
  });
  {
    std::unique_lock<std::mutex> lock(mutex);
    changed.wait(lock, [&] { return count != 0; });
    assert(count == 1);
  }
  sender.join();
#elif STATIC
  std::once_flag once;
  auto use = [&] {
    static int first = ++count;
    std::call_once(once, [&] { count += first; });
    assert(count == 2);
  };
  std::thread other(use);
  use();
  other.join();
#elif FUTURE
  std::promise<int> promise;
  auto future = promise.get_future();
  std::thread sender([&] { count = 1, promise.set_value(41); });
  int value = future.get();
  assert(value + count == 42);
  sender.join();
#elif BOTH_LOCKS
  std::mutex left, right;
  auto add = [&](std::mutex &first, std::mutex &second) {
    std::scoped_lock guard(first, second);
    count++;
  };
  std::thread other([&] { add(left, right); });
  add(right, left);
  other.join();
  assert(count == 2);
#elif LOST_UPDATE
  std::atomic<int> total{count};
  auto add = [&] { total = total + 1; };
  std::thread other(add);
  add();
  other.join();
  assert(total == 2);
#endif
}
