// `std::string`, from the system's own headers.
#include <string>

template class std::allocator<char>;
template class std::basic_string<char>;
