// What the functions of ops need besides their entries (expr/op_entry.hpp).
#pragma once

#include <initializer_list>
#include <memory>
#include <utility>

#include "espalier/expr/expr.hpp"
#include "espalier/tensor/sparse_tensor.hpp"

namespace espalier::detail {

template <class Op, class Kind, class... Ts>
auto by_rule(RulePtr rule, Ts&&... operands) {
  if constexpr (std::is_same_v<Kind, Richest<Ts...>>) {
    return make_expr(Op{{std::move(rule)}}, std::forward<Ts>(operands)...);
  } else {
    return make_expr(Yielding<Op, Kind>{{{std::move(rule)}}}, std::forward<Ts>(operands)...);
  }
}

/// Evaluates an operand into memory that nobody else changes.
TermPtr snapshot(const Arg& operand);

/// An operand whose values decide the result's rows, such as a mask. It is evaluated at once, and
/// copied if it is borrowed.
class Evaluated {
 public:
  template <Expression E>
  Evaluated(const E& expression) : term_(snapshot(Access::lower(expression))) {}

  const Term& term() const { return *term_; }
  const Type& type() const { return term_->type; }

 private:
  TermPtr term_;
};

}  // namespace espalier::detail
