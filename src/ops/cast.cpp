#include "espalier/ops/cast.hpp"

#include "ir/node.hpp"
#include "ops/rule.hpp"

namespace espalier::detail {

RulePtr rules::cast(const Type& x, DType dtype) {
  Type result = x;
  result.dtype = dtype;
  return rule("cast", result, [dtype](Values in) {
    const bool exact = dtype == float32 || !is_floating(dtype) || in[0]->as<ir::Input>() != nullptr;
    const DType from = in.arg(0).type.dtype;
    if (dtype == from && exact) return in[0];
    return ir::map(scalar_ops::copy, {from, dtype, in[0]->size, "cast", true}, in[0]);
  });
}

}  // namespace espalier::detail
