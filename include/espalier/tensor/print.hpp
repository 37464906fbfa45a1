// Printing.
#pragma once

#include <iosfwd>
#include <string>

#include "espalier/expr/kinds.hpp"
#include "espalier/expr/term.hpp"

namespace espalier {
namespace detail {

std::string describe(const Term& tensor, bool spatial);
std::ostream& write(std::ostream& out, const std::string& text);

}  // namespace detail

/// Formats the shape, dtype and device, then the first and last values. It evaluates an expression.
template <Expression E>
std::string to_string(const E& expression) {
  return detail::describe(*detail::evaluate(detail::lowered(expression)), SparseExpression<E>);
}

/// Prints what `to_string` returns.
template <Expression E>
std::ostream& operator<<(std::ostream& out, const E& expression) {
  return detail::write(out, to_string(expression));
}

}  // namespace espalier
