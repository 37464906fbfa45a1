// The product of rows with a weight.
#pragma once

#include "espalier/expr/rule.hpp"

namespace espalier {

ESPALIER_DETAIL_OP(linear, like(x), anchor,
                   "`x · weightᵀ + bias` over the last axis. `weight` is [Co, Ci] and `bias` "
                   "[Co].",
                   tensor(x), dense(weight), optional(bias, {}))

}  // namespace espalier
