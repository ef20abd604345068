// A queue whose consumers test for an item in one section, and take it in another.
#include <condition_variable>
#include <cstdint>
#include <cstdlib>
#include <deque>
#include <mutex>
#include <thread>

extern "C" int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  std::mutex mutex;
  std::condition_variable filled;
  std::deque<int> items;
  bool is_filled = false;
  auto has_item = [&] {
    std::unique_lock lock(mutex);
    filled.wait(lock, [&] { return is_filled; });
    return !items.empty();
  };
  auto consume = [&] {
    if (!has_item()) return;
    std::lock_guard lock(mutex);
    if (items.empty()) abort();
    items.pop_front();
  };
  std::thread first(consume), second(consume);
  {
    std::lock_guard lock(mutex);
    items.assign(size > 1 && data[1] == 'Q' ? 1 : 2, 0);
    is_filled = true;
  }
  filled.notify_all();
  first.join();
  second.join();
  return 0;
}
