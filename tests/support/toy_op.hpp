// An op that the library lacks, added as one of its own would be: this entry, and toy_op.cpp.
#pragma once

#include "espalier/expr/rule.hpp"

namespace espalier {

ESPALIER_DETAIL_OP(share, like(x), rowwise,
                   "Divides each element by the sum along one axis, plus `eps`.", tensor(x),
                   option(int, dim, -1), option(float, eps, 0))

}  // namespace espalier
