#include "matrix/operands.hpp"

namespace espalier::detail {

Lazy<Tensor> lazy_tensor(const Shape& shape, DType dtype,
                         std::initializer_list<Lazy<Tensor>> operands,
                         const std::function<Value()>& lower) {
  std::vector<Value> values;
  for (const Lazy<Tensor>& operand : operands) values.push_back(value_of(operand));
  const Value result = shape.numel() > 0 ? lower() : ir::input(nullptr, dtype, 0);
  return Lazy<Tensor>(make_term({shape, nullptr, operands.begin()->device(), dtype},
                                ir::tracked_as(result, values)));
}

Lazy<Tensor> viewed(const Lazy<Tensor>& x, const Shape& shape) {
  return lazy_tensor(shape, x.dtype(), {x}, [&] { return value_of(x); });
}

Lazy<Tensor> picked(const Lazy<Tensor>& x, const ir::RelationPtr& sources, i64 width,
                    const Shape& shape, std::string_view label) {
  return lazy_tensor(shape, x.dtype(), {x}, [&] {
    return take_rows(value_of(x), sources, shape.numel() / width, width, label);
  });
}

Shape values_shape(const PatternForm& pattern, const Shape& dense_axes) {
  if (is_blocked(pattern.layout))
    return {pattern.entries, pattern.block.rows, pattern.block.columns};
  return Shape{pattern.entries}.join(dense_axes);
}

Shape dense_axes_of(const SparseMatrix& m) {
  return m.layout() == SparseLayout::coo ? m.values().shape().slice(1) : Shape{};
}

SparseMatrix summed(const SparseMatrix& m) {
  return pattern_of(m).order == EntryOrder::unknown ? m.coalesce() : m;
}

SparseMatrix distributive(const SparseMatrix& m) { return is_floating(m.dtype()) ? m : summed(m); }

void check_two_axes(std::string_view op, const SparseMatrix& m) {
  if (m.sparse_dim() == 2 && m.dense_dim() == 0) return;
  fail(op, "the matrix must have 2 sparse axes and no dense one, but ", m.shape(), " has ",
       m.sparse_dim(), " and ", m.dense_dim());
}

void check_block(std::string_view op, SparseLayout layout, BlockSize block, const Shape& shape) {
  const auto refuse = [&](const auto&... reason) {
    fail(op, "the block size [", block.rows, ", ", block.columns, "] ", reason...);
  };
  if (!is_blocked(layout)) {
    if (block != BlockSize{}) refuse("is given for the layout ", layout, ", which has no blocks");
    return;
  }
  if (block.rows < 1 || block.columns < 1) refuse("must be positive");
  if (shape[0] % block.rows != 0 || shape[1] % block.columns != 0)
    refuse("does not divide the shape ", shape);
  if (block.rows > kMaxWidth / block.columns)
    refuse("has more than the limit of ", kMaxWidth, " elements");
}

void check_sparse_axes(std::string_view op, const Shape& sparse_axes) {
  for (const i64 size : sparse_axes) {
    if (size > kMaxRows)
      fail(op, "a sparse axis of ", size, " is longer than the limit of ", kMaxRows);
  }
}

}  // namespace espalier::detail
