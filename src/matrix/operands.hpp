// Checks and lowerings that the ops on sparse matrices share.
#pragma once

#include "espalier/ops/matrix.hpp"
#include "matrix/pattern.hpp"
#include "ops/rule.hpp"

namespace espalier::detail {

inline const Value& value_of(const Lazy<Tensor>& x) { return Access::term(x).value; }

/// Wraps the value that `lower` builds from `operands` as a dense expression. `lower` is not called
/// if `shape` is empty. The result requires a gradient if an operand does, even with no entries.
Lazy<Tensor> lazy_tensor(const Shape& shape, DType dtype,
                         std::initializer_list<Lazy<Tensor>> operands,
                         const std::function<Value()>& lower);

/// The same elements in another shape.
Lazy<Tensor> viewed(const Lazy<Tensor>& x, const Shape& shape);

/// Gathers the rows of `x` that `sources` selects, each of `width` elements, into a result of
/// `shape`.
Lazy<Tensor> picked(const Lazy<Tensor>& x, const ir::RelationPtr& sources, i64 width,
                    const Shape& shape, std::string_view label = {});

/// The shape of the values on a pattern.
Shape values_shape(const PatternForm& pattern, const Shape& dense_axes = {});
Shape dense_axes_of(const SparseMatrix& m);

/// All of the pattern's sparse axes, as a bit set.
inline unsigned all_axes(const PatternForm& pattern) { return (1u << pattern.rank()) - 1; }

/// `m` with duplicate entries summed. If it is known to have none, it is returned unchanged.
SparseMatrix summed(const SparseMatrix& m);

/// Throws unless `m` has two sparse axes and no dense one.
void check_two_axes(std::string_view op, const SparseMatrix& m);
void check_block(std::string_view op, SparseLayout layout, BlockSize block, const Shape& shape);
void check_sparse_axes(std::string_view op, const Shape& sparse_axes);

}  // namespace espalier::detail
