// The same for std::string, whose substrings are copies.
#include <string>
#undef _GNU_SOURCE
#include "cases.h"

CASE(address, "a://b/c") {
  std::string url = text();
  size_t scheme = url.find("://");
  if (scheme == url.npos) return 0;
  size_t slash = url.find('/', scheme + 3);
  if (slash == url.npos || url.substr(slash) != "/c") return 0;
  return url.substr(0, scheme) == "gopher" && url.substr(scheme + 3, slash - scheme - 3) == "a.long.name.example";
}

CASE(word_in_field, "[x]=1") {
  std::string line = text();
  size_t close = line.find(']');
  if (close == line.npos || line.compare(close, line.npos, "]=1") != 0) return 0;
  return line.substr(0, close).find("section") != line.npos;
}
