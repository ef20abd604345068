// The streams that carry input, which libstdc++ otherwise keeps in its shared library. The library's
// own calls and virtual tables bind to these definitions too.
#include <cerrno>
#include <ext/stdio_sync_filebuf.h>
#include <fstream>
#include <sstream>
#include <unistd.h>

template class std::basic_streambuf<char>;
template class std::basic_filebuf<char>;
template class std::basic_stringbuf<char>;
template class __gnu_cxx::stdio_sync_filebuf<char>;
template class std::basic_istream<char>;

// A program may name nothing but one of these, and that must be enough to pull this member in.
template class std::basic_ifstream<char>;
template class std::basic_fstream<char>;
template class std::basic_istringstream<char>;
template class std::basic_ostringstream<char>;
template class std::basic_stringstream<char>;

// With -static-libstdc++ the library's definition may be linked as well.
#define REPLACEMENT __attribute__((weak))

namespace {

// The library specialises a few templates for plain char, in sources that it does not install.
// Under another name for the same traits, the headers give their general form, on the same layout.
struct Traits : std::char_traits<char> {};
using Stream = std::basic_istream<char, Traits>;
using String = std::basic_string<char, Traits>;

Stream &general(std::istream &stream) { return reinterpret_cast<Stream &>(stream); }
String &general(std::string &string) { return reinterpret_cast<String &>(string); }

} // namespace

namespace std {

template istream &ws(istream &);
template istream &operator>>(istream &, char &);
template ostream &ostream::put(char);

// One member at a time: a second copy of the facet's id could split the locale in two.
#define EXTRACTION(Number)                                                                                             \
  template istream &istream::_M_extract(Number &);                                                                     \
  template istreambuf_iterator<char> num_get<char>::do_get(istreambuf_iterator<char>, istreambuf_iterator<char>,       \
                                                           ios_base &, ios_base::iostate &, Number &) const;
#define INTEGER_EXTRACTION(Number)                                                                                     \
  EXTRACTION(Number)                                                                                                   \
  template istreambuf_iterator<char> num_get<char>::_M_extract_int(                                                    \
      istreambuf_iterator<char>, istreambuf_iterator<char>, ios_base &, ios_base::iostate &, Number &) const;

INTEGER_EXTRACTION(unsigned short)
INTEGER_EXTRACTION(unsigned)
INTEGER_EXTRACTION(long)
INTEGER_EXTRACTION(unsigned long)
INTEGER_EXTRACTION(long long)
INTEGER_EXTRACTION(unsigned long long)
EXTRACTION(bool)
EXTRACTION(float)
EXTRACTION(double)
template istreambuf_iterator<char> num_get<char>::_M_extract_float(istreambuf_iterator<char>, istreambuf_iterator<char>,
                                                                   ios_base &, ios_base::iostate &, string &) const;

template <> REPLACEMENT istream &operator>>(istream &stream, string &word) {
  general(stream) >> general(word);
  return stream;
}

template <> REPLACEMENT istream &getline(istream &stream, string &line, char delimiter) {
  getline(general(stream), general(line), delimiter);
  return stream;
}

template <> REPLACEMENT istream &istream::getline(char *line, streamsize size, char delimiter) {
  general(*this).getline(line, size, delimiter);
  return *this;
}

template <> REPLACEMENT istream &istream::ignore(streamsize count, int delimiter) {
  general(*this).ignore(count, delimiter);
  return *this;
}

#if _GLIBCXX_RELEASE >= 11
REPLACEMENT void __istream_extract(istream &stream, char *word, streamsize size) {
  __istream_extract(general(stream), word, size);
}
#endif

// Where a file stream gets its bytes.
REPLACEMENT streamsize __basic_file<char>::xsgetn(char *buffer, streamsize size) {
  streamsize got;
  do got = read(fd(), buffer, size);
  while (got == -1 && errno == EINTR);
  return got;
}

} // namespace std
