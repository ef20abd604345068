// The same for std::string, whose substrings are copies.
#include <string>
#undef _GNU_SOURCE
#include "cases.h"

CASE(long_host, "a://bb/c") {
  std::string url = text();
  size_t scheme = url.find("://");
  if (scheme == url.npos) return 0;
  size_t slash = url.find('/', scheme + 3);
  if (slash == url.npos || url.substr(slash) != "/c") return 0;
  return url.substr(scheme + 3, slash - scheme - 3).size() == 70;
}

CASE(letter_in_field, "[x]=1") {
  std::string line = text();
  size_t close = line.find(']');
  if (close == line.npos || line.compare(close, line.npos, "]=1") != 0) return 0;
  std::string name = line.substr(0, close);
  return name.find('[') != name.npos && name.find('x') != name.npos && name.find('.') != name.npos;
}
