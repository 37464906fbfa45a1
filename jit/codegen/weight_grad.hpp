// The kernel of a weight's gradient.
#pragma once

#include "codegen/parts.hpp"

namespace espalier::detail::codegen {

Parts weight_grad_parts(KernelContext& kernel, const WeightGrad& node);

}  // namespace espalier::detail::codegen
