// Products that differ from item to item.
#pragma once

#include "espalier/expr/term.hpp"

namespace espalier::detail {

/// Each row of `a`, [rows, D], times its own item's matrix in `b`, [items, D, E].
TermPtr item_matmul(const Arg& a, const Arg& b);

}  // namespace espalier::detail
