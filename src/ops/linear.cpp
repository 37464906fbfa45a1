#include "espalier/ops/linear.hpp"

#include "ops/product.hpp"

namespace espalier::detail {

Type Linear::check(const Type& x, const Type& weight, const Type& bias) {
  if (weight.shape.rank() != 2)
    fail("linear", "the weight must be [Co, Ci], but its shape is ", weight.shape);
  return check_product("linear", x, weight, bias);
}

Value Linear::lower(const Type& result, const Arg& x, const Arg& weight, const Arg& bias) {
  return lower_product("linear", nullptr, result, x, weight, bias);
}

}  // namespace espalier::detail
