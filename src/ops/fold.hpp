// Lowering reductions. To fold is to reduce with one op: a sum, product, maximum or minimum.
#pragma once

#include "espalier/core/dims.hpp"
#include "espalier/core/formula_compiler.hpp"
#include "espalier/core/options.hpp"
#include "espalier/ops/activations.hpp"
#include "ops/rule.hpp"

namespace espalier::detail {

/// Whether `x` equals the maximum or minimum `y`. A NaN always counts, as it is then the extreme.
inline constexpr ScalarOp kAttains =
    internal_op("attains", Typing::predicate, [](auto x, auto y) { return x == y || x != x; });

std::string_view name_of(Reduction op);
DType reduced_dtype(Reduction op, DType dtype);

/// Builds a Reduce across the rows that `rows` relates, or within each row if `rows` is null. For a
/// mean it returns the sum.
Value folded(Value x, i64 count, ir::RelationPtr rows, i64 width, Reduction op,
             std::string_view label = {}, ir::Summation summation = ir::Summation::blocked);
/// Completes a `folded` over groups: divides a mean, and sets the extreme of an empty group to 0.
Value finish_groups(const Value& totals, const Groups& groups, Reduction op);
/// Returns the affine relation that gathers the `parts` partial results of a fold over `terms`
/// rows. Two such relations are equal only if their `terms` are. Otherwise two folds would fuse
/// whenever their `parts` happened to agree, and changing voxel counts would compile new kernels.
/// `results` is the number of elements that the fold produces, which must not vary between calls.
ir::RelationPtr second_stage(const ir::AffineMap& order, i64 parts, i64 terms, i64 results);

/// Gathers rows by `order`, and folds each `taps` consecutive ones. Set `varies` if `taps` changes
/// from call to call, as a voxel count does, so that the generated kernels do not depend on it.
Value fold_taps(Value x, ir::AffineMap order, i64 taps, i64 width, Reduction op, bool varies);

/// Returns the number of rows in each group, as int32.
Value group_sizes(const Groups& groups);

/// Returns a rule that reduces each group of rows of `x` to one row. It sets the dtype of `result`.
RulePtr reduced_groups(std::string_view name, const Type& x, Type result, const Groups& groups,
                       Reduction op, ir::Summation summation = ir::Summation::blocked);

/// Reduces a fixed set of axes, for any number of values of the type `x`.
class Reducer {
 public:
  /// If `x` has items, their rows are always reduced, and axis 0 stands for the items.
  Reducer(std::string_view op, const Type& x, const std::vector<i64>& dims);

  /// Like the constructor, but empty `dims` mean all axes.
  static Reducer over(std::string_view op, const Type& x, const Dims& dims);

  Type result(bool keepdim, DType dtype) const;

  /// Reduces `x` with `op`, which must not be `first`. The result has the register type of `x`.
  Value fold(const Value& x, Reduction op) const;
  /// Divides a float32 sum by its number of terms minus `correction`.
  Value average(const Value& sum, int correction = 0) const;
  /// Broadcasts a reduced value back to the shape of the input.
  Value spread(Value result) const;

 private:
  bool by_item() const { return x_.coord_set != nullptr && !reduced_[0]; }
  /// The number of terms in each result. If `by_item`, it counts only those from one row.
  i64 terms() const;

  Type x_;
  std::vector<bool> reduced_;
  Shape kept_;
};

}  // namespace espalier::detail
