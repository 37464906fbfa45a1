// The class labels that losses take.
#pragma once

#include "espalier/tensor/tensor.hpp"
#include "ops/rule.hpp"

namespace espalier::detail {

/// Evaluates the labels for `logits`, whose last axis is the classes, and checks them on the host.
/// The result is dense, with the logits' other axes.
Tensor checked_labels(std::string_view op, const Type& logits, const Term& labels, i64 ignored);

/// Boolean [labels, `classes`]. A label that is no class gives a row of zeros.
Value one_hot_rows(const Value& labels, i64 classes);

}  // namespace espalier::detail
