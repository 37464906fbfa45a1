// Reductions and softmax over a sparse matrix's stored entries.
#include "espalier/ops/cast.hpp"
#include "espalier/ops/matrix.hpp"
#include "espalier/ops/reduce.hpp"
#include "espalier/ops/softmax.hpp"
#include "matrix/operands.hpp"
#include "ops/fold.hpp"
#include "ops/softmax.hpp"

namespace espalier {

using namespace detail;

namespace {

SparseMatrix matrix_softmax(const SparseMatrix& given, int dim, bool logarithm) {
  const std::string_view op = logarithm ? "log_softmax" : "softmax";
  check_floating(op, "the matrix", type_of(given.values()));
  const int axis = axis_of(op, given.shape(), dim, given.ndim());
  const SparseMatrix m = summed(given);
  const Lazy<Tensor> values = m.values();
  if (const int within = axis - m.sparse_dim() + 1; within > 0)
    return logarithm ? m.replace(log_softmax(values, within)) : m.replace(softmax(values, within));

  return m.replace(lazy_tensor(values.shape(), m.dtype(), {values}, [&] {
    const MatrixPattern& elements = pattern_of(m).elements();
    const MatrixAxis& lines = elements.projection(op, all_axes(elements) & ~(1u << axis));
    const i64 width = values.numel() / elements.entries;
    const auto fold = [&](const Value& x, Reduction how) {
      return lines.balanced().fold(x, width, how);
    };
    const auto spread = [&](const Value& x) {
      return take_rows(x, lines.lookup(), elements.entries, width);
    };
    return lower_softmax(op, value_of(values), m.dtype(), {fold, spread}, logarithm);
  }));
}

}  // namespace

Lazy<Tensor> reduce(const SparseMatrix& m, Reduction op, const Dims& dims, bool keepdim) {
  const std::string_view name = name_of(op);
  if (op == Reduction::first) fail("reduce", "a sparse matrix has no reduction 'first'");
  const Reducer reducer = Reducer::over(name, dense_like(type_of(m.values()), m.shape()), dims);
  const Type result = reducer.result(keepdim, reduced_dtype(op, m.dtype()));

  return lazy_tensor(result.shape, result.dtype, {m.values()}, [&] {
    // For an axis of size 1, keeping it and reducing it give the same result.
    const Shape left = reducer.result(true, result.dtype).shape, shape = m.shape();
    unsigned kept = 0;
    std::vector<i64> within;
    for (int axis = 0; axis < shape.rank(); ++axis) {
      const bool stays = left[axis] == shape[axis];
      if (axis < m.sparse_dim()) kept |= unsigned(stays) << axis;
      if (axis >= m.sparse_dim() && !stays) within.push_back(axis - m.sparse_dim() + 1);
    }
    const SparseMatrix from = op == Reduction::sum ? distributive(m) : summed(m);
    Lazy<Tensor> terms = from.values();
    // These partial results may be stored, and a half type would round or overflow.
    if (!within.empty())
      terms = reduce(is_floating(m.dtype()) ? terms.to(float32) : terms, op, within);
    const BalancedGroups& groups = pattern_of(from).elements().projection(name, kept).balanced();
    const i64 width = left.slice(m.sparse_dim()).numel();
    return named(groups.fold(in_registers(value_of(terms), result.dtype), width, op), result.dtype,
                 name);
  });
}

SparseMatrix softmax(const SparseMatrix& m, int dim) { return matrix_softmax(m, dim, false); }

SparseMatrix log_softmax(const SparseMatrix& m, int dim) { return matrix_softmax(m, dim, true); }

}  // namespace espalier
