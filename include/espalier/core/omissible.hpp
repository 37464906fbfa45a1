// Options that may be left out.
#pragma once

#include <optional>

namespace espalier::detail {

/// A `std::optional` that also takes its value's `Parts` in braces, as in `.grid = {8, 8, 4}`.
template <class T, class... Parts>
struct Omissible : std::optional<T> {
  using std::optional<T>::optional;
  constexpr Omissible() = default;
  constexpr Omissible(const std::optional<T>& other) : std::optional<T>(other) {}
  constexpr Omissible(Parts... parts) : std::optional<T>(T{parts...}) {}
};

}  // namespace espalier::detail
