// "PAK1", and then records: a kind, a length of two bytes, a body, and a checksum of four.
#include "pak.h"
#include <stdlib.h>
#include <string.h>

enum { WINDOW = 64, HEAD = 3, TAIL = 4 };

static uint32_t word(const uint8_t *at) { return at[0] | at[1] << 8 | at[2] << 16 | (uint32_t)at[3] << 24; }

static uint32_t checksum(const uint8_t *at, size_t size) {
  uint32_t sum = 2166136261u;
  while (size--)
    sum = (sum ^ *at++) * 16777619u;
  return sum;
}

// A body of a version, a count and a byte to repeat.
static long unpack_run(const uint8_t *body, size_t size, uint8_t *window) {
  if (size < 6 || word(body) * 3 + 7 != 0x60720343)
    return -1;
  size_t count = body[4];
  memset(window, body[5], count);
  return count;
}

long pak_read(const uint8_t *data, size_t size) {
  if (size < 4 || memcmp(data, "PAK1", 4))
    return -1;
  uint8_t *window = calloc(WINDOW, 1);
  long total = 0;
  for (size_t at = 4; total >= 0 && size - at >= HEAD + TAIL;) {
    const uint8_t *record = data + at;
    size_t length = record[1] | record[2] << 8;
    long more = -1;
    if (length <= size - at - HEAD - TAIL && word(record + HEAD + length) == checksum(record, HEAD + length))
      more = record[0] == 'R' ? unpack_run(record + HEAD, length, window) : (long)length;
    total = more < 0 ? -1 : total + more + window[0];
    at += HEAD + length + TAIL;
  }
  free(window);
  return total;
}
