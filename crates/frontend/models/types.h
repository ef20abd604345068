// Run-time type information, as the Itanium C++ ABI lays it out.
#pragma once
#include "model.h"
#include <typeinfo>

/// Whether a handler for `wanted` takes a `thrown`. If so `*object`, which is the thrown object or, for a pointer,
/// its value, becomes what the handler gets.
bool handler_takes(const std::type_info *wanted, const std::type_info *thrown, void **object) SHARED(handler_takes);
