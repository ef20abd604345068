// `cin`, `cout`, `cerr` and `clog`, on the C library's streams.
#include "files.h"
#include <ext/stdio_sync_filebuf.h>
#include <istream>
#include <ostream>

using Buffer = __gnu_cxx::stdio_sync_filebuf<char>;
template class __gnu_cxx::stdio_sync_filebuf<char>;

/// Room for a stream that is never destroyed.
template <class Stream> union Room {
  Stream stream;
  char nothing = 0;

  constexpr Room() {}
  ~Room() {}
};

[[clang::no_destroy]] Room<std::istream> input __asm__("_ZSt3cin");
[[clang::no_destroy]] Room<std::ostream>
    output __asm__("_ZSt4cout"), errors __asm__("_ZSt4cerr"), logged __asm__("_ZSt4clog");

static Buffer *output_buffer, *error_buffer;

__attribute__((constructor)) static void make_streams() {
  new (&input.stream) std::istream(new Buffer(stdin));
  new (&output.stream) std::ostream(output_buffer = new Buffer(stdout));
  new (&errors.stream) std::ostream(error_buffer = new Buffer(stderr));
  new (&logged.stream) std::ostream(error_buffer);
  input.stream.tie(&output.stream);
  errors.stream.tie(&output.stream);
  errors.stream.setf(std::ios_base::unitbuf);
}

bool writes_to_console(const std::ios_base &) SHARED(writes_to_console);

bool writes_to_console(const std::ios_base &stream) {
  std::streambuf *buffer = static_cast<const std::ios &>(stream).rdbuf();
  return (buffer == output_buffer && is_console(output_buffer->file())) ||
         (buffer == error_buffer && is_console(error_buffer->file()));
}
