// What every file of the binding uses.
#pragma once

#include <nanobind/nanobind.h>
#include <nanobind/stl/string.h>

#include <algorithm>
#include <cstdint>
#include <string>

#include "core/numbers.hpp"
#include "core/text.hpp"

namespace espalier::detail::python {

namespace nb = nanobind;

/// The library whose arrays a result should be. A result takes the greatest of its operands'.
enum class Library : std::uint8_t { none, numpy, torch };

/// An attribute's name, interned once. `Text` is a lambda that returns it.
template <class Text>
nb::handle interned(Text text) {
  static const nb::handle name = PyUnicode_InternFromString(text());
  return name;
}
#define ESPALIER_NAME(name) interned([] { return #name; })

inline bool is_true(nb::handle value) { return value.ptr() == Py_True; }

inline std::string text_of(nb::handle value) { return nb::str(value).c_str(); }

/// Throws Python's TypeError, as "op: message".
template <class... Parts>
[[noreturn]] void refuse_type(std::string_view op, const Parts&... parts) {
  throw nb::type_error(str(op, ": ", parts...).c_str());
}

}  // namespace espalier::detail::python
