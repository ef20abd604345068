// A reader of a small, made-up archive format.
#include <stddef.h>
#include <stdint.h>

// Returns a digest of what the archive unpacks to, or -1 if it is malformed.
long pak_read(const uint8_t *data, size_t size);
