// Gathering and scattering rows by their numbers, such as between points and voxels.
//
// An index is int32 or int64, and -1 means no row. It is evaluated and checked when the expression
// is built, and an entry that is out of range is an error. The tables that are derived from an
// index are cached with it, so assign an index to a tensor if you use it more than once.
#pragma once

#include "espalier/expr/rule.hpp"

namespace espalier {

ESPALIER_DETAIL_OP(index_select, like(index), rowwise,
                   "Gathers rows: row i of the result is row `index[i]` of `x`, or zeros if that "
                   "index is -1. The result has the kind and the rows of `index`.",
                   tensor(x), evaluated(index))

ESPALIER_DETAIL_OP(scatter_reduce, dense, rowwise,
                   "Scatters rows into a dense tensor with `rows` rows. Output row r reduces by "
                   "`op` all the rows i of `x` for which `index[i]` is r, in their order. A row "
                   "whose index is -1 is dropped. Throws unless `index` has one entry for each "
                   "row of `x`.",
                   tensor(x), evaluated(index), option(std::int64_t, rows),
                   option(Reduction, op, Reduction::sum))

ESPALIER_DETAIL_OVERLOAD(scatter_reduce, sparse,
                         "Scatters onto the rows of the coordinate set `set`, and returns a "
                         "sparse tensor on it.",
                         tensor(x), evaluated(index), option(const CoordinateSet&, set),
                         option(Reduction, op, Reduction::sum))

}  // namespace espalier
