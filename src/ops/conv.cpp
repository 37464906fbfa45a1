#include "espalier/ops/conv.hpp"

#include "ops/product.hpp"
#include "ops/rule.hpp"

namespace espalier::detail {

RulePtr rules::subm_conv(const Type& x, const Type& weight, const Type& bias, Int3 dilation) {
  kernel_of("subm_conv", x, weight, dilation);
  return rule("subm_conv", check_product("subm_conv", x, weight, bias), [dilation](Values in) {
    const Type& input = in.arg(0).type;
    const Int3 kernel = kernel_of("subm_conv", input, in.arg(1).type, dilation);
    ir::RelationPtr rows =
        kernel == 1 ? nullptr : input.coord_set->voxels().neighbors(kernel, dilation);
    return lower_product("subm_conv", std::move(rows), in.result(), in.arg(0), in.arg(1),
                         in.arg(2));
  });
}

}  // namespace espalier::detail
