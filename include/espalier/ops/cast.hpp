// Changing the dtype.
#pragma once

#include "espalier/expr/rule.hpp"

namespace espalier {

ESPALIER_DETAIL_OP(cast, like(x), rowwise,
                   "Also spelled `x.to(dtype)`. A cast to a half type rounds at once, even "
                   "inside a kernel. Reals become integers by dropping the fraction; they "
                   "saturate, and NaN gives 0.",
                   tensor(x), option(DType, dtype))

}  // namespace espalier
