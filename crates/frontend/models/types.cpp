// The classes of `type_info`, and what walks them: `dynamic_cast`, the matching of handlers, and UBSan's check.
// Linking leaves one object for each type, so types are equal if their addresses are.
#include "types.h"

using std::type_info;

// The compiler emits each virtual table beside its destructor, and the fundamental types beside the first.
namespace __cxxabiv1 {

#define TYPE_CLASS(name, Base, ...)                                                                                    \
  struct name : Base {                                                                                                 \
    ~name() override;                                                                                                  \
    __VA_ARGS__                                                                                                        \
  };                                                                                                                   \
  name::~name() {}

struct BaseClass {
  const type_info *type;
  long is_virtual : 1, is_public : 1, : 6;
  /// In the object, or for a virtual base in the virtual table, which has the real one.
  long offset : 56;
};

TYPE_CLASS(__fundamental_type_info, type_info)
TYPE_CLASS(__array_type_info, type_info)
TYPE_CLASS(__function_type_info, type_info)
TYPE_CLASS(__enum_type_info, type_info)
TYPE_CLASS(__class_type_info, type_info)
TYPE_CLASS(__si_class_type_info, __class_type_info, const type_info *base;)
TYPE_CLASS(__vmi_class_type_info, __class_type_info, unsigned flags, base_count; BaseClass bases[];)
TYPE_CLASS(__pbase_type_info, type_info, unsigned flags; const type_info *pointee;)
TYPE_CLASS(__pointer_type_info, __pbase_type_info)
TYPE_CLASS(__pointer_to_member_type_info, __pbase_type_info, const type_info *context;)

} // namespace __cxxabiv1

using namespace __cxxabiv1;

namespace {

template <class Kind> const Kind *as(const type_info *type) {
  return &typeid(*type) == &typeid(Kind) ? static_cast<const Kind *>(type) : nullptr;
}

struct Subobject {
  const type_info *type;
  /// Null if only the types are known.
  const char *address;
  bool is_public = true;
  /// What tells it from others of its type: the last virtual base on the way to it, and its offset in that.
  const type_info *virtual_base = nullptr;
  long offset = 0;
};

/// Visits an object and, once for each way to them, its bases.
template <class Visit> void walk(const Subobject &object, const Visit &visit) {
  visit(object);
  if (auto single = as<__si_class_type_info>(object.type)) {
    Subobject base = object;
    base.type = single->base;
    return walk(base, visit);
  }
  auto several = as<__vmi_class_type_info>(object.type);
  for (unsigned i = 0; several && i < several->base_count; i++) {
    const BaseClass &entry = several->bases[i];
    Subobject base{entry.type, nullptr, object.is_public && entry.is_public, object.virtual_base,
                   object.offset + entry.offset};
    if (entry.is_virtual) base.virtual_base = entry.type, base.offset = 0;
    if (object.address && !entry.is_virtual) base.address = object.address + entry.offset;
    if (object.address && entry.is_virtual)
      base.address = object.address + *(const long *)(*(char *const *)object.address + entry.offset);
    walk(base, visit);
  }
}

/// Collects subobjects, to tell whether they are all one, and public.
struct Matches {
  Subobject first{};
  bool is_ambiguous = false;

  void add(const Subobject &object) {
    if (!first.type) first = object;
    is_ambiguous |= object.virtual_base != first.virtual_base || object.offset != first.offset;
    first.is_public |= object.is_public;
  }

  bool is_usable() const { return first.type && first.is_public && !is_ambiguous; }
};

bool cast_to_base(const type_info *base, const type_info *derived, void **address) {
  Matches matches;
  walk({derived, (const char *)*address}, [&](const Subobject &object) {
    if (object.type == base) matches.add(object);
  });
  if (matches.is_usable()) *address = (void *)matches.first.address;
  return matches.is_usable();
}

bool contains(const type_info *outer_type, const char *outer, const type_info *type, const void *address,
              bool must_be_public) {
  bool is_found = false;
  walk({outer_type, outer}, [&](const Subobject &object) {
    is_found |= object.type == type && object.address == address && (object.is_public || !must_be_public);
  });
  return is_found;
}

Subobject whole_object(const void *part) {
  auto table = *(const long *const *)part;
  return {((const type_info *const *)table)[-1], (const char *)part + table[-2]};
}

const __pbase_type_info *as_any_pointer(const type_info *type) {
  if (auto pointer = as<__pointer_type_info>(type)) return pointer;
  return as<__pointer_to_member_type_info>(type);
}

/// Qualifiers may be added at one level only if all levels outside of it are `const`.
bool converts(const type_info *wanted, const type_info *thrown, void **value, bool is_outermost, bool may_qualify) {
  enum { CONST = 1, QUALIFIERS = 7, NOEXCEPT = 0x40 };
  if (wanted == thrown) return true;
  auto to = as_any_pointer(wanted), from = as_any_pointer(thrown);
  if (!to || !from || &typeid(*to) != &typeid(*from)) return false;
  unsigned added = to->flags & ~from->flags, dropped = from->flags & ~to->flags;
  if ((dropped & QUALIFIERS) || (added & NOEXCEPT) || ((added & QUALIFIERS) && !may_qualify)) return false;
  if (auto member = as<__pointer_to_member_type_info>(to)) {
    if (member->context != as<__pointer_to_member_type_info>(from)->context) return false;
  } else if (is_outermost) {
    if (to->pointee == &typeid(void)) return !from->pointee->__is_function_p();
    if (cast_to_base(to->pointee, from->pointee, value)) return true;
  }
  return converts(to->pointee, from->pointee, value, false, may_qualify && (to->flags & CONST));
}

} // namespace

type_info::~type_info() {}
bool type_info::__is_pointer_p() const { return as<__pointer_type_info>(this); }
bool type_info::__is_function_p() const { return as<__function_type_info>(this); }
bool type_info::__do_catch(const type_info *thrown, void **object, unsigned) const {
  return handler_takes(this, thrown, object);
}
bool type_info::__do_upcast(const __class_type_info *base, void **object) const {
  return cast_to_base(base, this, object);
}

bool handler_takes(const type_info *wanted, const type_info *thrown, void **object) {
  if (thrown == &typeid(nullptr) && wanted->__is_pointer_p()) return *object = nullptr, true;
  return as_any_pointer(wanted) ? converts(wanted, thrown, object, true, true) : cast_to_base(wanted, thrown, object);
}

extern "C" void *__dynamic_cast(const void *from, const type_info *from_type, const type_info *to_type, ptrdiff_t) {
  Subobject whole = whole_object(from);
  Matches around, anywhere;
  walk(whole, [&](Subobject object) {
    if (object.type != to_type) return;
    anywhere.add(object);
    object.is_public = true;
    if (contains(to_type, object.address, from_type, from, true)) around.add(object);
  });
  if (around.is_usable()) return (void *)around.first.address;
  bool goes_across = anywhere.is_usable() && contains(whole.type, whole.address, from_type, from, true);
  return goes_across ? (void *)anywhere.first.address : nullptr;
}

// `-fsanitize=vptr` looks here first. It stays empty, so every check comes to the handler.
uintptr_t __ubsan_vptr_type_cache[128];

struct TypeCheck {
  const char *file;
  unsigned line, column;
  const void *description;
  const type_info *type;
};

extern "C" void __ubsan_handle_dynamic_type_cache_miss(const TypeCheck *check, const void *object, uintptr_t) {
  Subobject whole = whole_object(object);
  if (whole.type && !contains(whole.type, whole.address, check->type, object, false))
    __unmaze_fault("undefined-behaviour", "an object is used as one of a class that it does not have");
}
EXPORT(__ubsan_handle_dynamic_type_cache_miss_abort, __ubsan_handle_dynamic_type_cache_miss);
