#include "espalier/ops/conv.hpp"

#include "ops/product.hpp"

namespace espalier::detail {

Type SubmConv::check(const Type& x, const Type& weight, const Type& bias) const {
  kernel_of("subm_conv", x, weight, dilation);
  return check_product("subm_conv", x, weight, bias);
}

Value SubmConv::lower(const Type& result, const Arg& x, const Arg& weight, const Arg& bias) const {
  const Int3 kernel = kernel_of("subm_conv", x.type, weight.type, dilation);
  ir::RelationPtr rows =
      kernel == 1 ? nullptr : x.type.coord_set->voxels().neighbors(kernel, dilation);
  return lower_product("subm_conv", std::move(rows), result, x, weight, bias);
}

}  // namespace espalier::detail
