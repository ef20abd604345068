// Runs SQL statements on an empty database in memory, up to the first error and for at most 10,000 instructions.
#include "sink.h"
#include <sqlite3.h>
#include <stdlib.h>
#include <string.h>

enum { INSTRUCTIONS_PER_CALL = 100, MAX_CALLS = 100, MAX_BYTES = 32 << 20 };

static int on_progress(void *calls) { return ++*(int *)calls > MAX_CALLS; }

static int on_row(void *unused, int count, char **values, char **names) {
  for (int column = 0; values && column < count; column++) sink_str(values[column]);
  return 0;
}

// These pragmas outlast the connection, or name a folder.
static int on_action(void *unused, int action, const char *name, const char *value, const char *schema, const char *view) {
  if (action != SQLITE_PRAGMA) return SQLITE_OK;
  return !sqlite3_strlike("%heap_limit", name, 0) || !sqlite3_strlike("%directory", name, 0) ? SQLITE_DENY : SQLITE_OK;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  sqlite3 *database = NULL;
  char *text = strndup((const char *)data, size);
  int calls = 0;
  sqlite3_hard_heap_limit64(MAX_BYTES);
  sqlite3_randomness(0, NULL); // starts its generator again
  if (text && sqlite3_open(":memory:", &database) == SQLITE_OK) {
    sqlite3_limit(database, SQLITE_LIMIT_ATTACHED, 0); // no ATTACH and no VACUUM INTO, so no files
    sqlite3_set_authorizer(database, on_action, NULL);
    sqlite3_progress_handler(database, INSTRUCTIONS_PER_CALL, on_progress, &calls);
    sink_str(sqlite3_exec(database, text, on_row, NULL, NULL) == SQLITE_OK ? "ok" : sqlite3_errmsg(database));
  }
  sqlite3_close(database);
  free(text);
  return 0;
}
