// The `main` of a program linked with -fsanitize=fuzzer. The linker takes it only if the program has none.
#include <stddef.h>
#include <stdint.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);
int LLVMFuzzerRunDriver(int *argc, char ***argv, int (*test_one)(const uint8_t *, size_t));

// This name tells a stack's reader that the frame is ours.
int __unmaze_harness_main(int argc, char **argv) { return LLVMFuzzerRunDriver(&argc, &argv, LLVMFuzzerTestOneInput); }

int main(int argc, char **argv) __attribute__((alias("__unmaze_harness_main")));
