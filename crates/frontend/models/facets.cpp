// `std::locale`, with the facets that streams of `char` need, and `ios_base`.
#include "files.h"
#include <ctype.h>
#include <limits>
#include <locale>
#include <string.h>

template class std::numpunct<char>;
template class std::num_get<char>;
template class std::num_put<char>;

/// Whether a stream still writes to standard output or error.
bool writes_to_console(const std::ios_base &) SHARED(writes_to_console);

namespace std {

#define LOOK_UP(...)                                                                                                   \
  template const __VA_ARGS__ &use_facet<__VA_ARGS__>(const locale &);                                                  \
  template bool has_facet<__VA_ARGS__>(const locale &) noexcept;

LOOK_UP(ctype<char>)
LOOK_UP(codecvt<char, char, mbstate_t>)
LOOK_UP(numpunct<char>)
LOOK_UP(num_get<char>)
LOOK_UP(num_put<char>)

namespace {

/// Formatting forks on a number's digits. What goes to the console can be shown by example instead.
struct NumberPrinter : num_put<char> {
  template <class Number> iter_type print(iter_type to, ios_base &stream, char fill, Number value) const {
    if (writes_to_console(stream)) {
      uint64_t bits = 0;
      __builtin_memcpy(&bits, &value, sizeof value);
      bits = __unmaze_example(bits);
      __builtin_memcpy(&value, &bits, sizeof value);
    }
    return num_put::do_put(to, stream, fill, value);
  }

#define PRINTS(Number)                                                                                                 \
  iter_type do_put(iter_type to, ios_base &stream, char fill, Number value) const override {                           \
    return print(to, stream, fill, value);                                                                             \
  }

  PRINTS(bool)
  PRINTS(long)
  PRINTS(unsigned long)
  PRINTS(long long)
  PRINTS(unsigned long long)
  PRINTS(double)
  PRINTS(const void *)
};

constexpr size_t MOST_FACETS = 64;

} // namespace

// Locales and facets live for ever, so nothing counts references.

locale::_Impl *locale::_S_classic, *locale::_S_global;
_Atomic_word locale::id::_S_refcount;
locale::id ctype<char>::id, codecvt<char, char, mbstate_t>::id;

size_t locale::id::_M_id() const noexcept {
  if (!_M_index) _M_index = ++_S_refcount;
  if (_M_index > MOST_FACETS) __unmaze_unsupported("more than 64 kinds of facet");
  return _M_index - 1;
}

locale::facet::~facet() {}
__c_locale locale::facet::_S_get_c_locale() { return nullptr; }

locale::_Impl::_Impl(size_t) noexcept
    : _M_refcount(1), _M_facets(new const facet *[MOST_FACETS]()), _M_facets_size(MOST_FACETS),
      _M_caches(new const facet *[MOST_FACETS]()), _M_names(new char *[_S_categories_size]()) {}

locale::_Impl::_Impl(const _Impl &other, size_t) : _Impl(size_t(1)) {
  __builtin_memcpy(_M_facets, other._M_facets, MOST_FACETS * sizeof *_M_facets);
}

locale::_Impl::~_Impl() noexcept {}
void locale::_Impl::_M_install_cache(const facet *cache, size_t index) { _M_caches[index] = cache; }

void locale::_Impl::_M_install_facet(const id *kind, const facet *added) {
  if (added) _M_facets[kind->_M_id()] = added;
}

void locale::_S_initialize() {
  if (_S_classic) return;
  _S_global = _S_classic = new _Impl(size_t(1));
  auto punctuation = new __numpunct_cache<char>;
  _S_classic->_M_install_facet(&std::ctype<char>::id, new std::ctype<char>);
  _S_classic->_M_install_facet(&codecvt<char, char, mbstate_t>::id, new codecvt<char, char, mbstate_t>);
  _S_classic->_M_install_facet(&numpunct<char>::id, new numpunct<char>(punctuation));
  _S_classic->_M_install_facet(&num_get<char>::id, new num_get<char>);
  _S_classic->_M_install_facet(&num_put<char>::id, new NumberPrinter);
  _S_classic->_M_install_cache(punctuation, numpunct<char>::id._M_id());
}

locale::locale(_Impl *facets) noexcept : _M_impl(facets) {}
locale::locale() noexcept : _M_impl((_S_initialize(), _S_global)) {}
locale::locale(const locale &other) noexcept : _M_impl(other._M_impl) {}
locale::locale(const char *name) : locale(classic()) { setlocale(LC_ALL, name); }
locale::~locale() noexcept {}
const locale &locale::operator=(const locale &other) noexcept { return _M_impl = other._M_impl, *this; }
bool locale::operator==(const locale &other) const noexcept { return _M_impl == other._M_impl; }
string locale::name() const { return _M_impl == _S_classic ? "C" : "*"; }

const locale &locale::classic() {
  _S_initialize();
  return reinterpret_cast<const locale &>(_S_classic);
}

locale locale::global(const locale &chosen) {
  locale old;
  _S_global = chosen._M_impl;
  return old;
}

ctype<char>::ctype(const mask *table, bool, size_t)
    : _M_table(table ? table : classic_table()), _M_widen_ok(0), _M_narrow(), _M_narrow_ok(0) {}

ctype<char>::~ctype() {}
const ctype_base::mask *ctype<char>::classic_table() noexcept { return *__ctype_b_loc(); }
char ctype<char>::do_toupper(char c) const { return to_upper(c); }
char ctype<char>::do_tolower(char c) const { return to_lower(c); }

const char *ctype<char>::do_toupper(char *text, const char *end) const {
  for (; text < end; text++) *text = to_upper(*text);
  return end;
}

const char *ctype<char>::do_tolower(char *text, const char *end) const {
  for (; text < end; text++) *text = to_lower(*text);
  return end;
}

// With no tables filled, the headers call `do_widen` and `do_narrow` each time.
void ctype<char>::_M_widen_init() const {}
void ctype<char>::_M_narrow_init() const {}

using Converter = codecvt<char, char, mbstate_t>;

Converter::codecvt(size_t) {}
Converter::~codecvt() {}
int Converter::do_encoding() const noexcept { return 1; }
int Converter::do_max_length() const noexcept { return 1; }
bool Converter::do_always_noconv() const noexcept { return true; }
int Converter::do_length(mbstate_t &, const char *from, const char *end, size_t most) const {
  return least(end - from, most);
}
Converter::result Converter::do_unshift(mbstate_t &, char *to, char *, char *&to_next) const {
  return to_next = to, noconv;
}

Converter::result Converter::do_in(mbstate_t &, const char *from, const char *, const char *&from_next, char *to,
                                   char *, char *&to_next) const {
  return from_next = from, to_next = to, noconv;
}

Converter::result Converter::do_out(mbstate_t &, const char *from, const char *, const char *&from_next, char *to,
                                    char *, char *&to_next) const {
  return from_next = from, to_next = to, noconv;
}

const char *__num_base::_S_atoms_in = "-+xX0123456789abcdefABCDEF";
const char *__num_base::_S_atoms_out = "-+xX0123456789abcdef0123456789ABCDEF";

template <> numpunct<char>::~numpunct() {}

template <> void numpunct<char>::_M_initialize_numpunct(__c_locale) {
  if (!_M_data) _M_data = new __numpunct_cache<char>;
  _M_data->_M_grouping = "";
  _M_data->_M_decimal_point = '.', _M_data->_M_thousands_sep = ',';
  _M_data->_M_truename_size = strlen(_M_data->_M_truename = "true");
  _M_data->_M_falsename_size = strlen(_M_data->_M_falsename = "false");
  __builtin_memcpy(_M_data->_M_atoms_in, __num_base::_S_atoms_in, __num_base::_S_iend);
  __builtin_memcpy(_M_data->_M_atoms_out, __num_base::_S_atoms_out, __num_base::_S_oend);
}

/// Writes the conversion of `printf` that a stream's flags ask for.
void __num_base::_S_format_float(const ios_base &stream, char *format, char length_modifier) noexcept {
  ios_base::fmtflags flags = stream.flags(), notation = flags & ios_base::floatfield;
  char letter = notation == ios_base::fixed ? 'f' : notation == ios_base::scientific ? 'e' : notation ? 'a' : 'g';
  *format++ = '%';
  if (flags & ios_base::showpos) *format++ = '+';
  if (flags & ios_base::showpoint) *format++ = '#';
  if (letter != 'a') format = stpcpy(format, ".*");
  if (length_modifier) *format++ = length_modifier;
  *format++ = (flags & ios_base::uppercase) && letter != 'f' ? to_upper(letter) : letter;
  *format = 0;
}

#define PARSER(Real, parse)                                                                                            \
  template <>                                                                                                          \
  void __convert_to_v(const char *text, Real &value, ios_base::iostate &state, const __c_locale &) noexcept {          \
    constexpr Real largest = numeric_limits<Real>::max();                                                              \
    char *end;                                                                                                         \
    value = parse(text, &end);                                                                                         \
    if (end == text || *end) value = 0, state = ios_base::failbit;                                                     \
    else if (value > largest || value < -largest) value = value > 0 ? largest : -largest, state = ios_base::failbit;   \
  }

PARSER(float, strtof)
PARSER(double, strtod)
PARSER(long double, strtold)

ios_base::ios_base() noexcept
    : _M_precision(), _M_width(), _M_flags(), _M_exception(), _M_streambuf_state(), _M_callbacks(),
      _M_word_size(_S_local_word_size), _M_word(_M_local_word) {}

ios_base::~ios_base() {}

void ios_base::_M_init() noexcept {
  _M_precision = 6, _M_width = 0, _M_flags = skipws | dec;
  _M_ios_locale = locale();
}

locale ios_base::imbue(const locale &chosen) noexcept {
  locale old = _M_ios_locale;
  _M_ios_locale = chosen;
  return old;
}

void ios_base::_M_swap(ios_base &other) noexcept {
  swap(_M_precision, other._M_precision), swap(_M_width, other._M_width), swap(_M_flags, other._M_flags);
  swap(_M_exception, other._M_exception), swap(_M_streambuf_state, other._M_streambuf_state);
  swap(_M_local_word, other._M_local_word), swap(_M_ios_locale, other._M_ios_locale);
}

void ios_base::_M_move(ios_base &other) noexcept {
  _M_precision = other._M_precision, _M_width = other._M_width, _M_flags = other._M_flags;
  _M_exception = other._M_exception, _M_streambuf_state = other._M_streambuf_state;
  swap(_M_local_word, other._M_local_word), _M_ios_locale = other._M_ios_locale;
}

int ios_base::xalloc() noexcept {
  static int next = 4;
  return next++;
}

// There is no model of `register_callback`, so there are none.
void ios_base::_M_call_callbacks(event) noexcept {}
void ios_base::_M_dispose_callbacks() noexcept {}

} // namespace std
