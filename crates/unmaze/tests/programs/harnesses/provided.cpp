// An OSS-Fuzz harness whose bug lies behind a string and a number from a FuzzedDataProvider.
#include <cstdlib>
#include <fuzzer/FuzzedDataProvider.h>

extern "C" int parse(unsigned number);

extern "C" int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
#if !defined(_LIBCPP_VERSION) || !defined(FUZZING_BUILD_MODE_UNSAFE_FOR_PRODUCTION)
#error "OSS-Fuzz would have given other flags"
#endif
  FuzzedDataProvider provider(data, size);
  unsigned number = provider.ConsumeIntegral<unsigned>();
  std::string name = provider.ConsumeRandomLengthString(40);
  if (name.size() > 3 && name[0] * 31 + name[1] == 3591 && name[2] * name[3] == 101 * 103 && parse(number)) abort();
  return 0;
}
