// The members of std::string, which libstdc++ and libc++ otherwise keep in their shared libraries.
#include <string>

template class std::basic_string<char>;
