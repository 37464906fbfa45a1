// The linear layer.
#pragma once

#include "espalier/expr/rule.hpp"

namespace espalier {

ESPALIER_DETAIL_OP(linear, like(x), anchor,
                   "Computes x · weightᵀ + bias over the last axis. `x` is […, Ci], `weight` is "
                   "[Co, Ci] and `bias` is [Co]. The result is […, Co], with the kind and the "
                   "rows of `x`. Throws unless the operands are floating-point and their channels "
                   "match.",
                   tensor(x), dense(weight), optional(bias, {}))

}  // namespace espalier
