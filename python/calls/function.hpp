// A Python function's overloads, and matching a call's arguments to them.
#pragma once

#include "calls/define.hpp"

namespace espalier::detail::python {

struct Function {
  nb::object operator()(std::span<const nb::handle> positional, nb::handle keywords) const;

  /// As errors name it.
  std::string name;
  std::vector<Overload> overloads;
  bool autocasts = false;
};

inline std::string replaced(std::string text, std::string_view from, std::string_view to) {
  for (std::size_t at = 0; (at = text.find(from, at)) != std::string::npos; at += to.size())
    text.replace(at, from.size(), to);
  return text;
}

/// Gives an op's parameters PyTorch's names, and keeps the C++ ones as aliases.
void adopt_torch_names(std::string_view op, std::vector<Parameter>& parameters);

/// Whether PyTorch's autocast lowers the op's operands to a half type.
bool autocasts(std::string_view op);

}  // namespace espalier::detail::python
