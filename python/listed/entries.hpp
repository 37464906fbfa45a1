// The ops that come straight from their entries in the public headers.
#pragma once

#include "espalier/core/formula.hpp"
#include "espalier/core/scalar_op.hpp"

namespace espalier::detail::python {

/// Defines a Python function for each op that has a rule, and for each composite.
void define_entries();

/// Applies a built-in elementwise op to formulas, one for each of its operands.
Formula apply_to_formulas(const ScalarOp& op, const Formula* operands);

}  // namespace espalier::detail::python
