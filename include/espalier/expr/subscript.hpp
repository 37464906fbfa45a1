// Ranges for `slice` and for indexing.
#pragma once

#include <concepts>
#include <cstdint>
#include <initializer_list>
#include <optional>
#include <type_traits>
#include <vector>

#include "espalier/expr/kinds.hpp"
#include "espalier/expr/term.hpp"

namespace espalier {

/// Python's `start:stop:step`. A negative bound counts from the end, and `{}` leaves a bound out.
/// The `step` may be negative, but not 0. `start` is included and `stop` is not.
struct Slice {
  std::optional<std::int64_t> start = {}, stop = {};
  std::int64_t step = 1;
};

namespace detail {

/// An integer, a `Slice`, a list of integers or a mask. The last two may be tensors.
struct Subscript {
  enum class Form : std::uint8_t { one, slice, list, mask };

  Subscript() = default;
  Subscript(const Slice& range) : form(Form::slice), slice(range) {}

  template <std::integral T>
  Subscript(T index) : form(Form::one), values{static_cast<std::int64_t>(index)} {
    static_assert(!std::is_same_v<T, bool>, "a mask is a list of booleans, not one");
  }

  template <std::integral T>
  Subscript(const std::vector<T>& list)
      : form(std::is_same_v<T, bool> ? Form::mask : Form::list), values(list.begin(), list.end()) {}

  template <std::integral T>
  Subscript(std::initializer_list<T> list) : Subscript(std::vector<T>(list)) {}

  template <DenseExpression E>
  Subscript(const E& tensor) {
    read(evaluate(Access::lower(tensor)));
  }

  Form form = Form::list;
  Slice slice;
  std::vector<std::int64_t> values;

 private:
  void read(const TermPtr& tensor);
};

}  // namespace detail
}  // namespace espalier
