// Compiles Lua source text, and runs it for at most 2,000 instructions in at most 1 MiB.
#include "sink.h"
#include <lua.h>
#include <stdlib.h>

enum { MAX_INSTRUCTIONS = 2000, MAX_BYTES = 1 << 20 };

struct text { const char *bytes; size_t size; };

static void *allocate(void *total, void *block, size_t old_size, size_t new_size) {
  size_t *used = total, after = *used - (block ? old_size : 0) + new_size;
  if (after > MAX_BYTES) return NULL;
  *used = after;
  if (new_size) return realloc(block, new_size);
  free(block);
  return NULL;
}

static const char *read_all(lua_State *lua, void *source, size_t *size) {
  struct text *text = source;
  *size = text->size;
  text->size = 0;
  return text->bytes;
}

static void on_limit(lua_State *lua, lua_Debug *where) {
  lua_pushliteral(lua, "too many instructions");
  lua_error(lua);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  size_t used = 0;
  struct text text = {(const char *)data, size};
  lua_State *lua = lua_newstate(allocate, &used);
  if (!lua) return 0;
  lua_sethook(lua, on_limit, LUA_MASKCOUNT, MAX_INSTRUCTIONS);
  // Text only: Lua trusts precompiled chunks.
  int ok = lua_load(lua, read_all, &text, "=input", "t") == LUA_OK && lua_pcall(lua, 0, 1, 0) == LUA_OK;
  if (lua_type(lua, -1) == LUA_TSTRING) sink_str(lua_tostring(lua, -1));
  if (ok) sink_str("ok");
  lua_close(lua);
  return 0;
}
