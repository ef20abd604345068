// Streams of `char`, from the system's own headers, and the parts of them that libstdc++ specialises.
#include "files.h"
#include <fstream>
#include <iomanip>
#include <sstream>
#include <sys/stat.h>
#include <unistd.h>

namespace std {

template class basic_ios<char>;
template class basic_streambuf<char>;
template class basic_istream<char>;
template class basic_ostream<char>;
template class basic_iostream<char>;
template class basic_stringbuf<char>;
template class basic_istringstream<char>;
template class basic_ostringstream<char>;
template class basic_stringstream<char>;
template class basic_filebuf<char>;
template class basic_ifstream<char>;
template class basic_ofstream<char>;
template class basic_fstream<char>;

template istream &ws(istream &);
template ostream &endl(ostream &);
template ostream &ends(ostream &);
template ostream &flush(ostream &);
template ostream &__ostream_insert(ostream &, const char *, streamsize);
template ostream &operator<<(ostream &, const string &);
template ostream &operator<<(ostream &, _Setfill<char>);
template istream &getline(istream &, string &);
template streamsize __copy_streambufs(streambuf *, streambuf *);

#define CHARACTER(Character)                                                                                           \
  template istream &operator>>(istream &, Character &);                                                                \
  template ostream &operator<<(ostream &, Character);                                                                  \
  template ostream &operator<<(ostream &, const Character *);
#define NUMBER(Number)                                                                                                 \
  template istream &istream::_M_extract(Number &);                                                                     \
  template ostream &ostream::_M_insert(Number);
#define MANIPULATOR(Manipulator)                                                                                       \
  template istream &operator>>(istream &, Manipulator);                                                                \
  template ostream &operator<<(ostream &, Manipulator);

CHARACTER(char)
CHARACTER(signed char)
CHARACTER(unsigned char)
NUMBER(bool)
NUMBER(long)
NUMBER(unsigned long)
NUMBER(long long)
NUMBER(unsigned long long)
NUMBER(double)
NUMBER(long double)
MANIPULATOR(_Setiosflags)
MANIPULATOR(_Resetiosflags)
MANIPULATOR(_Setbase)
MANIPULATOR(_Setprecision)
MANIPULATOR(_Setw)

template istream &istream::_M_extract(unsigned short &);
template istream &istream::_M_extract(unsigned &);
template istream &istream::_M_extract(float &);
template istream &istream::_M_extract(void *&);
template ostream &ostream::_M_insert(const void *);

namespace {

// Under another name for the same traits, the headers give the general form of a template, on the same layout.
struct Traits : char_traits<char> {};

template <template <class...> class Template, class... Rest>
auto &general(Template<char, char_traits<char>, Rest...> &object) {
  return reinterpret_cast<Template<char, Traits, Rest...> &>(object);
}

} // namespace

template <> istream &operator>>(istream &stream, string &word) { return general(stream) >> general(word), stream; }
template <> istream &getline(istream &stream, string &line, char end) {
  return getline(general(stream), general(line), end), stream;
}
template <> istream &istream::getline(char *line, streamsize size, char end) {
  return general(*this).getline(line, size, end), *this;
}
template <> istream &istream::ignore(streamsize count) { return general(*this).ignore(count), *this; }
template <> istream &istream::ignore(streamsize count, int end) { return general(*this).ignore(count, end), *this; }
void __istream_extract(istream &stream, char *word, streamsize size) { __istream_extract(general(stream), word, size); }

template <> streamsize __copy_streambufs_eof(streambuf *from, streambuf *to, bool &has_ended) {
  return __copy_streambufs_eof(&general(*from), &general(*to), has_ended);
}

// What a file stream has beneath its buffer.
using File = __basic_file<char>;

File::__basic_file(__c_lock *) noexcept : _M_cfile(), _M_cfile_created() {}
File::~__basic_file() { close(); }
bool File::is_open() const noexcept { return _M_cfile; }
int File::fd() noexcept { return fileno(_M_cfile); }
FILE *File::file() noexcept { return _M_cfile; }
int File::sync() { return fflush(_M_cfile); }
streamsize File::xsgetn(char *to, streamsize size) { return read(fd(), to, size); }
streamoff File::seekoff(streamoff offset, ios_base::seekdir whence) noexcept { return lseek(fd(), offset, whence); }

streamsize File::xsputn(const char *from, streamsize size) {
  ssize_t written = write(fd(), from, size);
  return pick(written < 0, 0, written);
}

streamsize File::xsputn_2(const char *first, streamsize first_size, const char *second, streamsize second_size) {
  streamsize written = xsputn(first, first_size);
  return written + xsputn(second, second_size);
}

streamsize File::showmanyc() {
  struct stat status;
  return fstat(fd(), &status) || !S_ISREG(status.st_mode) ? 0 : excess(status.st_size, seekoff(0, ios_base::cur));
}

File *File::open(const char *path, ios_base::openmode mode, int) {
  bool reads = mode & ios_base::in, writes = mode & ios_base::out, appends = mode & ios_base::app,
       truncates = mode & ios_base::trunc;
  if (is_open() || !(reads || writes || appends) || (truncates && (appends || !writes))) return nullptr;
  const char letters[] = {appends               ? 'a'
                          : reads && !truncates ? 'r'
                                                : 'w',
                          reads && (writes || appends) ? '+' : '\0', 0};
  _M_cfile = fopen(path, letters);
  return is_open() ? this : nullptr;
}

File *File::close() {
  if (!is_open()) return nullptr;
  fclose(_M_cfile);
  _M_cfile = nullptr;
  return this;
}

// The standard streams are made by a constructor of their own model, and only if a program names one.
ios_base::Init::Init() {}
ios_base::Init::~Init() {}
bool ios_base::sync_with_stdio(bool) { return true; }

} // namespace std
