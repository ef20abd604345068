// What `list`, `map` and `unordered_map` keep out of their headers.
#include "model.h"
#include <list>
#include <map>
#include <unordered_map>

namespace std {

using Link = __detail::_List_node_base;

static void join(Link *first, Link *second) { first->_M_next = second, second->_M_prev = first; }

void Link::_M_hook(Link *position) noexcept { join(position->_M_prev, this), join(this, position); }
void Link::_M_unhook() noexcept { join(_M_prev, _M_next); }

void Link::_M_transfer(Link *first, Link *end) noexcept {
  if (this == end || first == end) return;
  Link *last = end->_M_prev;
  join(first->_M_prev, end);
  join(_M_prev, first), join(last, this);
}

void Link::_M_reverse() noexcept {
  Link *link = this;
  do std::swap(link->_M_next, link->_M_prev);
  while ((link = link->_M_prev) != this);
}

void Link::swap(Link &a, Link &b) noexcept {
  Link held{&held, &held};
  held._M_transfer(a._M_next, &a);
  a._M_transfer(b._M_next, &b);
  b._M_transfer(held._M_next, &held);
}

// A red-black tree. Its header has the root for a parent, and the first and last nodes for children.
namespace {

using Node = _Rb_tree_node_base;
enum Side { LEFT, RIGHT };

Side operator!(Side side) { return side == LEFT ? RIGHT : LEFT; }
Node *&child(Node *node, Side side) { return side == LEFT ? node->_M_left : node->_M_right; }
Side side_of(Node *node) { return node == node->_M_parent->_M_left ? LEFT : RIGHT; }
bool is_red(Node *node) { return node && node->_M_color == _S_red; }
bool is_header(Node *node) { return is_red(node) && node->_M_parent->_M_parent == node; }

Node *outermost(Node *node, Side side) {
  while (child(node, side)) node = child(node, side);
  return node;
}

Node *neighbour(Node *node, Side side) {
  if (is_header(node)) return child(node, !side);
  if (child(node, side)) return outermost(child(node, side), !side);
  while (!is_header(node->_M_parent) && side_of(node) == side) node = node->_M_parent;
  return node->_M_parent;
}

void attach(Node *parent, Side side, Node *node) {
  child(parent, side) = node;
  if (node) node->_M_parent = parent;
}

void replace(Node *old, Node *node, Node &header) {
  (old == header._M_parent ? header._M_parent : child(old->_M_parent, side_of(old))) = node;
  if (node) node->_M_parent = old->_M_parent;
}

/// Moves a node down to that side.
void rotate(Node *node, Side side, Node &header) {
  Node *riser = child(node, !side);
  attach(node, !side, child(riser, side));
  replace(node, riser, header);
  attach(riser, side, node);
}

/// The paths through that side of `parent` have one black node too few.
void restore_blackness(Node *parent, Side side, Node &header) {
  while (parent != &header && !is_red(child(parent, side))) {
    Node *sibling = child(parent, !side);
    if (is_red(sibling)) {
      swap(sibling->_M_color, parent->_M_color);
      rotate(parent, side, header);
    } else if (is_red(child(sibling, !side))) {
      sibling->_M_color = parent->_M_color;
      parent->_M_color = child(sibling, !side)->_M_color = _S_black;
      return rotate(parent, side, header);
    } else if (is_red(child(sibling, side))) {
      swap(sibling->_M_color, child(sibling, side)->_M_color);
      rotate(sibling, !side, header);
    } else {
      sibling->_M_color = _S_red;
      side = side_of(parent), parent = parent->_M_parent;
    }
  }
  if (Node *node = parent == &header ? header._M_parent : child(parent, side)) node->_M_color = _S_black;
}

} // namespace

Node *_Rb_tree_increment(Node *node) throw() { return neighbour(node, RIGHT); }
Node *_Rb_tree_decrement(Node *node) throw() { return neighbour(node, LEFT); }
const Node *_Rb_tree_increment(const Node *node) throw() { return neighbour(const_cast<Node *>(node), RIGHT); }
const Node *_Rb_tree_decrement(const Node *node) throw() { return neighbour(const_cast<Node *>(node), LEFT); }

void _Rb_tree_insert_and_rebalance(bool goes_left, Node *node, Node *parent, Node &header) throw() {
  *node = {_S_red, parent, nullptr, nullptr};
  Side place = decide(goes_left) ? LEFT : RIGHT;
  if (parent == &header) header._M_parent = header._M_left = header._M_right = node;
  else child(parent, place) = node;
  if (parent == child(&header, place)) child(&header, place) = node;

  while (node != header._M_parent && is_red(parent = node->_M_parent)) {
    Side side = side_of(parent);
    Node *grandparent = parent->_M_parent, *uncle = child(grandparent, !side);
    if (is_red(uncle)) {
      parent->_M_color = uncle->_M_color = _S_black;
      (node = grandparent)->_M_color = _S_red;
    } else if (side_of(node) != side) {
      rotate(node = parent, side, header);
    } else {
      swap(parent->_M_color, grandparent->_M_color);
      rotate(grandparent, !side, header);
    }
  }
  header._M_parent->_M_color = _S_black;
}

Node *_Rb_tree_rebalance_for_erase(Node *erased, Node &header) throw() {
  for (Side side : {LEFT, RIGHT})
    if (child(&header, side) == erased) child(&header, side) = neighbour(erased, !side);
  // A node with two children has its successor cut out instead, which then takes its place.
  Node *cut = erased->_M_left && erased->_M_right ? outermost(erased->_M_right, LEFT) : erased;
  Node *parent = cut->_M_parent;
  Side side = side_of(cut);
  bool was_black = !is_red(cut);
  replace(cut, cut->_M_left ? cut->_M_left : cut->_M_right, header);
  if (cut != erased) {
    attach(cut, LEFT, erased->_M_left), attach(cut, RIGHT, erased->_M_right);
    replace(erased, cut, header);
    cut->_M_color = erased->_M_color;
    if (parent == erased) parent = cut;
  }
  if (was_black) restore_blackness(parent, side, header);
  return erased;
}

// The order in which a hash table is walked depends on its size and its hash function, so both are libstdc++'s.

static constexpr unsigned bucket_counts[] = {
    2,        3,        5,        7,        11,       13,       17,       19,       23,       29,       31,
    37,       41,       43,       47,       53,       59,       61,       67,       71,       73,       79,
    83,       89,       97,       103,      109,      113,      127,      137,      139,      149,      157,
    167,      179,      193,      199,      211,      227,      241,      257,      277,      293,      313,
    337,      359,      383,      409,      439,      467,      503,      541,      577,      619,      661,
    709,      761,      823,      887,      953,      1031,     1109,     1193,     1289,     1381,     1493,
    1613,     1741,     1879,     2029,     2179,     2357,     2549,     2753,     2971,     3209,     3469,
    3739,     4027,     4349,     4703,     5087,     5503,     5953,     6427,     6949,     7517,     8123,
    8783,     9497,     10273,    11113,    12011,    12983,    14033,    15173,    16411,    17749,    19183,
    20753,    22447,    24281,    26267,    28411,    30727,    33223,    35933,    38873,    42043,    45481,
    49201,    53201,    57557,    62233,    67307,    72817,    78779,    85229,    92203,    99733,    107897,
    116731,   126271,   136607,   147793,   159871,   172933,   187091,   202409,   218971,   236897,   256279,
    277261,   299951,   324503,   351061,   379787,   410857,   444487,   480881,   520241,   562841,   608903,
    658753,   712697,   771049,   834181,   902483,   976369,   1056323,  1142821,  1236397,  1337629,  1447153,
    1565659,  1693859,  1832561,  1982627,  2144977,  2320627,  2510653,  2716249,  2938679,  3179303,  3439651,
    3721303,  4026031,  4355707,  4712381,  5098259,  5515729,  5967347,  6456007,  6984629,  7556579,  8175383,
    8844859,  9569143,  10352717, 11200489, 12117689, 13109983, 14183539, 15345007, 16601593, 17961079, 19431899,
    21023161, 22744717, 24607243, 26622317, 28802401, 31160981, 33712729, 36473443, 39460231, 42691603, 46187573,
    49969847, 54061849, 58488943, 63278561, 68460391, 74066549,
};

size_t __detail::_Prime_rehash_policy::_M_next_bkt(size_t least_count) const {
  if (!least_count) return 1;
  const unsigned *count = bucket_counts;
  while (*count < least_count)
    if (++count == end(bucket_counts)) __unmaze_unsupported("a hash table of that size");
  _M_next_resize = *count * double(_M_max_load_factor);
  return *count;
}

pair<bool, size_t> __detail::_Prime_rehash_policy::_M_need_rehash(size_t buckets, size_t size, size_t added) const {
  if (size + added <= _M_next_resize) return {false, 0};
  // A table's first buckets have room for a few elements.
  double needed = max<size_t>(size + added, _M_next_resize ? 0 : 11) / double(_M_max_load_factor);
  if (needed >= buckets) return {true, _M_next_bkt(max<size_t>(size_t(needed) + 1, buckets * _S_growth_factor))};
  _M_next_resize = buckets * double(_M_max_load_factor);
  return {false, 0};
}

/// MurmurHash64A.
size_t _Hash_bytes(const void *start, size_t size, size_t seed) {
  constexpr uint64_t factor = 0xc6a4a7935bd1e995;
  auto fold = [](uint64_t value) { return value ^ value >> 47; };
  size = __unmaze_each(size);
  uint64_t hash = seed ^ size * factor;
  for (size_t at = 0; at < size; at += 8) {
    uint64_t word = 0;
    __builtin_memcpy(&word, static_cast<const char *>(start) + at, least(size - at, 8));
    hash = (hash ^ (size - at >= 8 ? fold(word * factor) * factor : word)) * factor;
  }
  return fold(fold(hash) * factor);
}

} // namespace std
