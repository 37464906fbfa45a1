// Changing the dtype.
#pragma once

#include "espalier/expr/rule.hpp"

namespace espalier {

ESPALIER_DETAIL_OP(cast, like(x), rowwise,
                   "Converts `x` to `dtype`, as `x.to(dtype)` does. A cast to a half type rounds "
                   "at that point, even inside a fused kernel. A cast from floating point to an "
                   "integer truncates and saturates, and turns NaN into 0.",
                   tensor(x), option(DType, dtype))

}  // namespace espalier
