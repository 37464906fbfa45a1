#include "espalier/tensor/borrow.hpp"

#include "espalier/expr/rule.hpp"
#include "runtime/copies.hpp"
#include "tensor/stored.hpp"

namespace espalier {

detail::TermPtr detail::snapshot(const Arg& operand) {
  TermPtr term = evaluate(operand);
  const Buffer& buffer = *buffer_of(*term);
  return buffer.may_change() ? stored_term(term->type, copy_of(buffer, term->type.dtype)) : term;
}

}  // namespace espalier
