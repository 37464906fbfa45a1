// Softmax along one axis of a dense tensor or of each row, or along the rows of each item.
#pragma once

#include "espalier/expr/rule.hpp"

namespace espalier {

ESPALIER_DETAIL_OP(softmax, like(x), rowwise,
                   "Softmax along one axis of a dense tensor, or of each row.", tensor(x),
                   option(int, dim, -1))

ESPALIER_DETAIL_OP(log_softmax, like(x), rowwise, "The logarithm of `softmax`.", tensor(x),
                   option(int, dim, -1))

ESPALIER_DETAIL_OP(item_softmax, like(x), rowwise,
                   "Softmax along each item's rows: each channel adds up to 1 over them.",
                   varlen(x))

ESPALIER_DETAIL_OP(item_log_softmax, like(x), rowwise, "The logarithm of `item_softmax`.",
                   varlen(x))

}  // namespace espalier
