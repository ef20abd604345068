// The members of std::string, which libstdc++ otherwise keeps in its shared library.
#include <string>

template class std::basic_string<char>;
