// Softmax along an axis, or along the rows of each item. The input must be floating-point.
#pragma once

#include "espalier/expr/rule.hpp"

namespace espalier {

ESPALIER_DETAIL_OP(softmax, like(x), rowwise,
                   "Computes the softmax along axis `dim`. For a sparse or variable-length "
                   "tensor, `dim` must be an axis within the rows.",
                   tensor(x), option(int, dim, -1))

ESPALIER_DETAIL_OP(log_softmax, like(x), rowwise,
                   "Computes the logarithm of `softmax` along axis `dim`.", tensor(x),
                   option(int, dim, -1))

ESPALIER_DETAIL_OP(item_softmax, like(x), rowwise,
                   "Computes the softmax along each item's rows, so that each channel adds up to "
                   "1 within an item.",
                   varlen(x))

ESPALIER_DETAIL_OP(item_log_softmax, like(x), rowwise, "Computes the logarithm of `item_softmax`.",
                   varlen(x))

}  // namespace espalier
