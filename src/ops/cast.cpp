#include "espalier/ops/cast.hpp"

#include "ir/node.hpp"

namespace espalier::detail {

Type Cast::check(const Type& x) const {
  Type result = x;
  result.dtype = dtype;
  return result;
}

Value Cast::lower(const Type& result, const Arg& x) const {
  // A kernel may hold a half value as unrounded float32, so a cast to its own dtype still rounds.
  const bool exact = dtype == float32 || !is_floating(dtype) || x.value->as<ir::Input>() != nullptr;
  if (dtype == x.type.dtype && exact) return x.value;
  return ir::map(scalar_ops::copy, {x.type.dtype, dtype, result.shape.numel(), "cast", true},
                 x.value);
}

}  // namespace espalier::detail
