// Moving rows by tensors of row numbers, as between points and voxels.
//
// An index is int32 or int64, and -1 stands for no row. It is evaluated and checked when the
// expression is built; what is derived from it is kept with it, so assign one that is used again.
#pragma once

#include "espalier/expr/rule.hpp"

namespace espalier {

ESPALIER_DETAIL_OP(index_select, like(index), rowwise,
                   "Row `index[i]` of `x` for each i, or zeros where that is -1. The result "
                   "has the kind and the rows of `index`.",
                   tensor(x), evaluated(index))

ESPALIER_DETAIL_OP(scatter_reduce, dense, rowwise,
                   "A tensor of `rows` rows. Row r reduces, in order, the rows i of `x` with "
                   "`index[i]` = r.",
                   tensor(x), evaluated(index), option(std::int64_t, rows),
                   option(Reduction, op, Reduction::sum))

ESPALIER_DETAIL_OVERLOAD(scatter_reduce, sparse, "Reduces rows onto the voxels of a set.",
                         tensor(x), evaluated(index), option(const CoordinateSet&, set),
                         option(Reduction, op, Reduction::sum))

}  // namespace espalier
