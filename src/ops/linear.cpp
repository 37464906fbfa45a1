#include "espalier/ops/linear.hpp"

#include "ops/product.hpp"
#include "ops/rule.hpp"

namespace espalier::detail {

RulePtr rules::linear(const Type& x, const Type& weight, const Type& bias) {
  if (weight.shape.rank() != 2)
    fail("linear", "the weight must be [Co, Ci], but its shape is ", weight.shape);
  return rule("linear", check_product("linear", x, weight, bias), [](Values in) {
    return lower_product("linear", nullptr, in.result(), in.arg(0), in.arg(1), in.arg(2));
  });
}

}  // namespace espalier::detail
