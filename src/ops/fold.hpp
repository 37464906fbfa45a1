// Lowering reductions.
#pragma once

#include "espalier/core/dims.hpp"
#include "espalier/core/options.hpp"
#include "ops/rule.hpp"

namespace espalier::detail {

/// Whether `x` is the extreme `y`. If there is a NaN, that is the extreme.
inline constexpr ScalarOp kAttains{"attains", 2, Typing::predicate, 3,
                                   "truth<T>((x == y) | (x != x))"};

std::string_view name_of(Reduction op);
DType reduced_dtype(Reduction op, DType dtype);

/// A Reduce across `rows`, or with none, within each row. A mean is left as a sum.
Value folded(Value x, i64 count, ir::RelationPtr rows, i64 width, Reduction op,
             std::string_view label = {}, ir::Summation summation = ir::Summation::blocked);
/// From what `folded` gives for each group to the reduction's result.
Value finish_groups(const Value& totals, const Groups& groups, Reduction op);
/// The affine relation that gathers the partial results of a fold over `terms` rows. It equals
/// another only if `terms` does too: folds that shared a kernel whenever their numbers of parts
/// happened to agree would need new kernels as the voxel counts change. `results` counts the
/// elements that the fold leaves, which must not vary.
ir::RelationPtr second_stage(const ir::AffineMap& order, i64 parts, i64 terms, i64 results);

/// Folds each `taps` consecutive rows of those that `order` lists. If `taps` `varies` from call to
/// call, as a number of voxels does, the kernels do not depend on it.
Value fold_taps(Value x, ir::AffineMap order, i64 taps, i64 width, Reduction op, bool varies);

/// int32: each group's number of rows.
Value group_sizes(const Groups& groups);

/// Each group of rows of `x` as one row of the result, whose dtype this sets.
RulePtr reduced_groups(std::string_view name, const Type& x, Type result, const Groups& groups,
                       Reduction op, ir::Summation summation = ir::Summation::blocked);

/// Reduces some axes of values that have one type.
class Reducer {
 public:
  /// If `x` has items, their rows are always reduced, and axis 0 stands for the items.
  Reducer(std::string_view op, const Type& x, const std::vector<i64>& dims);

  /// No axes mean all.
  static Reducer over(std::string_view op, const Type& x, const Dims& dims);

  Type result(bool keepdim, DType dtype) const;

  /// `op` is not `first`. The result has the register type of `x`.
  Value fold(const Value& x, Reduction op) const;
  /// A float32 sum, over its number of terms less `correction`.
  Value average(const Value& sum, int correction = 0) const;
  /// A result, back at each of the elements that it came from.
  Value spread(Value result) const;

 private:
  bool by_item() const { return x_.coord_set != nullptr && !reduced_[0]; }
  /// The terms in each result: of one row, if `by_item`.
  i64 terms() const;

  Type x_;
  std::vector<bool> reduced_;
  Shape kept_;
};

}  // namespace espalier::detail
