// A persistent loop among destructors and exceptions, in a member function.
#include <cstdlib>
#include <stdexcept>
#include <string>

struct Driver {
  std::string prefix = "a prefix that is too long to be stored inline";

  std::string run() {
    std::string last = prefix;
    while (__AFL_LOOP(1000)) {
      try {
        last.assign(reinterpret_cast<char *>(__AFL_FUZZ_TESTCASE_BUF), __AFL_FUZZ_TESTCASE_LEN);
        if (last.at(1) * last.at(2) == 101 * 103) abort();
      } catch (const std::out_of_range &) {
        last = "short";
      }
    }
    return last;
  }
};

int main() { return Driver().run().size(); }
