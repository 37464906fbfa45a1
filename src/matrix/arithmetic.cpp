// Sums of sparse matrices, and their products with dense tensors, entry by entry.
#include "espalier/ops/create.hpp"
#include "espalier/ops/matrix.hpp"
#include "matrix/operands.hpp"

namespace espalier {

using namespace detail;

namespace {

/// Gathers `dense` at each entry of `m`. Its dense axes still broadcast against those of the
/// values.
Lazy<Tensor> at_entries(std::string_view op, const Lazy<Tensor>& dense, const SparseMatrix& m) {
  check_device(op, "the dense operand", type_of(dense), type_of(m.values()));
  const Shape shape = m.shape();
  std::vector<i64> sizes(std::max(shape.rank() - dense.ndim(), 0), 1);
  for (const i64 size : dense.shape()) sizes.push_back(size);
  const auto fits = [](i64 size, i64 whole) { return size == 1 || size == whole; };
  if (!std::ranges::equal(sizes, shape, fits))
    fail(op, "the shape ", dense.shape(), " does not broadcast to the matrix's, ", shape);

  unsigned kept = 0;
  for (int axis = 0; axis < m.sparse_dim(); ++axis) kept |= unsigned(sizes[axis] != 1) << axis;
  const Shape dense_axes = Shape(sizes).slice(m.sparse_dim());
  const ir::RelationPtr sources =
      kept == 0 ? ir::single_relation() : pattern_of(m).elements().projection(op, kept).lookup();
  return picked(dense, sources, dense_axes.numel(), values_shape(pattern_of(m), dense_axes));
}

template <class Combine>
SparseMatrix over_union(std::string_view op, const SparseMatrix& a, const SparseMatrix& b,
                        const Combine& combine) {
  check_device(op, "the second matrix", type_of(b.values()), type_of(a.values()));
  if (a.shape() != b.shape() || a.sparse_dim() != b.sparse_dim()) {
    fail(op, "the matrices must have the same axes, but are ", a.shape(), " with ", a.sparse_dim(),
         " sparse and ", b.shape(), " with ", b.sparse_dim());
  }
  if (const SparseMatrix x = distributive(a), y = distributive(b); pattern_of(x) == pattern_of(y))
    return x.replace(combine(x.values(), y.values()));
  const SparseMatrix first = summed(a);
  const SparseMatrix second = is_blocked(a.layout()) || is_blocked(b.layout())
                                  ? b.to(a.layout(), a.block_size())
                                  : summed(b);
  const PatternUnion both = unite(op, pattern_of(first), pattern_of(second));
  const Shape shape = values_shape(*both.pattern, dense_axes_of(a));
  const i64 width = shape.slice(1).numel();
  return {both.pattern, Tensor(combine(picked(first.values(), both.first, width, shape),
                                       picked(second.values(), both.second, width, shape)))};
}

}  // namespace

SparseMatrix operator+(const SparseMatrix& a, const SparseMatrix& b) {
  return over_union("add", a, b, [](const auto& x, const auto& y) { return x + y; });
}

SparseMatrix operator-(const SparseMatrix& a, const SparseMatrix& b) {
  return over_union("sub", a, b, [](const auto& x, const auto& y) { return x - y; });
}

SparseMatrix operator-(const SparseMatrix& m) { return m.replace(-m.values()); }

SparseMatrix operator*(const SparseMatrix& m, const Lazy<Tensor>& factor) {
  const SparseMatrix terms = distributive(m);
  return terms.replace(terms.values() * at_entries("mul", factor, terms));
}

SparseMatrix operator*(const Lazy<Tensor>& factor, const SparseMatrix& m) { return m * factor; }

SparseMatrix operator/(const SparseMatrix& m, const Lazy<Tensor>& divisor) {
  const SparseMatrix terms = distributive(m);
  return terms.replace(terms.values() / at_entries("div", divisor, terms));
}

SparseMatrix sparse_mask(const Lazy<Tensor>& dense, const SparseMatrix& m) {
  const SparseMatrix mask = summed(m);
  const Lazy<Tensor> values = at_entries("sparse_mask", dense, mask);
  const Shape shape = mask.values().shape();
  if (values.shape() == shape) return mask.replace(values);
  return mask.replace(values * ones(shape, {dense.dtype(), dense.device()}));
}

}  // namespace espalier
