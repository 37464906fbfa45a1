// Building messages and kernel text.
#pragma once

#include <string>
#include <string_view>
#include <type_traits>

#include "espalier/core/error.hpp"

namespace espalier::detail {

/// The shortest text that reads back as `value`, whatever the locale.
std::string real_to_string(float value);

template <class Part>
void append(std::string& text, const Part& part) {
  if constexpr (std::is_convertible_v<const Part&, std::string_view> ||
                std::is_same_v<Part, char>) {
    text += part;
  } else if constexpr (std::is_floating_point_v<Part>) {
    text += real_to_string(static_cast<float>(part));
  } else {
    using std::to_string;
    text += to_string(part);
  }
}

/// Concatenates the parts, converting each to text.
template <class... Parts>
std::string str(const Parts&... parts) {
  std::string text;
  (append(text, parts), ...);
  return text;
}

template <class Range>
std::string join(const Range& parts, std::string_view separator = ", ") {
  std::string text;
  bool first = true;
  for (const auto& part : parts) {
    if (!first) text += separator;
    append(text, part);
    first = false;
  }
  return text;
}

/// Throws "op: message".
template <class... Parts>
[[noreturn, gnu::cold, gnu::noinline]] void fail(std::string_view op, const Parts&... parts) {
  throw Error(str(op, ": ", parts...));
}

/// An environment variable; empty if it is not set.
std::string environment(const char* name);

}  // namespace espalier::detail
