// libFuzzer's entry for programs with their own `main`. The build script defines the two names in capitals.
#include <stddef.h>
#include <stdint.h>

int RUN_DRIVER(int *argc, char ***argv, int (*test_one)(const uint8_t *, size_t));

// Linked only with this function, so the runtime knows to wait for its call. By this text, afl-fuzz knows that one
// process runs many inputs.
const char HARNESS_MARKER[] = "##SIG_AFL_PERSISTENT##";

int LLVMFuzzerRunDriver(int *argc, char ***argv, int (*test_one)(const uint8_t *, size_t)) {
  return RUN_DRIVER(argc, argv, test_one);
}
