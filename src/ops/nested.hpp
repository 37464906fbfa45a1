// Matrix products in which each item has its own matrix.
#pragma once

#include "espalier/expr/term.hpp"

namespace espalier::detail {

/// Multiplies each row of `a`, [rows, D], by its own item's matrix in `b`, [items, D, E].
TermPtr item_matmul(const Arg& a, const Arg& b);

}  // namespace espalier::detail
