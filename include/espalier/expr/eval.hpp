// Evaluating expressions explicitly, and inspecting the kernels that they would run. Expressions
// that are given together must be on one device.
#pragma once

#include <array>
#include <cstddef>
#include <string>
#include <tuple>
#include <utility>
#include <vector>

#include "espalier/expr/expr.hpp"

namespace espalier {
namespace detail {

/// A tensor or an expression of any kind. An undefined tensor gives null.
struct AnyTerm {
  template <Expression E>
  AnyTerm(const E& operand) {
    if constexpr (requires { operand.defined(); }) {
      if (!operand.defined()) return;
    }
    term = collapse(operand);
  }

  TermPtr term;
};

std::string explain(const std::vector<Arg>& operands);
std::string source(const std::vector<Arg>& operands, Device target);

template <class Range>
concept ExpressionRange = requires(const Range& range) {
  { *range.begin() } -> Expression;
  range.end();
};

template <class Range>
using ElementKind = KindOf<decltype(*std::declval<const Range&>().begin())>;

namespace no_adl {

template <ExpressionRange Range>
std::vector<Arg> lower_all(const Range& range, std::string_view op) {
  std::vector<Arg> operands;
  operands.reserve(static_cast<std::size_t>(std::distance(range.begin(), range.end())));
  for (const auto& expression : range) operands.push_back(lowered(expression, op));
  return operands;
}

}  // namespace no_adl
}  // namespace detail

/// Evaluates an expression, and returns a tensor of its kind.
template <Expression E>
detail::KindOf<E> eval(const E& expression) {
  return detail::KindOf<E>(detail::evaluate(detail::lowered(expression)));
}

/// Evaluates several expressions together, and returns a tuple of tensors. What they share is
/// computed once, in one kernel where possible.
template <Expression... Es>
requires(sizeof...(Es) > 1) std::tuple<detail::KindOf<Es>...> eval(const Es&... expressions) {
  const std::array<detail::Arg, sizeof...(Es)> operands{detail::lowered(expressions)...};
  std::array<detail::TermPtr, sizeof...(Es)> results;
  detail::evaluate(operands.data(), results.data(), results.size());
  return std::apply([](auto&... terms) { return std::tuple{detail::KindOf<Es>(terms)...}; },
                    results);
}

/// Evaluates a container of expressions together, such as a `std::vector<Lazy<SparseTensor>>`.
template <detail::ExpressionRange Range>
std::vector<detail::ElementKind<Range>> eval(const Range& expressions) {
  const std::vector<detail::Arg> operands = detail::lower_all(expressions, "eval");
  std::vector<detail::TermPtr> results(operands.size());
  detail::evaluate(operands.data(), results.data(), results.size());
  return std::vector<detail::ElementKind<Range>>(results.begin(), results.end());
}

/// Describes the kernels that `eval` would run, without running them: what each one fuses, and why
/// each intermediate value is stored.
template <Expression E, Expression... Es>
std::string explain(const E& first, const Es&... rest) {
  return detail::explain({detail::lowered(first), detail::lowered(rest)...});
}

/// Returns the self-contained source of the kernels that `eval` would run. The generated part comes
/// last.
template <Expression E, Expression... Es>
std::string source(const E& first, const Es&... rest) {
  return detail::source({detail::lowered(first), detail::lowered(rest)...}, first.device());
}

/// Returns the source for the device `target`. CUDA source needs neither a GPU nor NVRTC.
template <Expression E>
std::string source(const E& expression, Device target) {
  return detail::source({detail::lowered(expression)}, target);
}

}  // namespace espalier
