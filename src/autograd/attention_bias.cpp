#include "autograd/attention_bias.hpp"

#include <numbers>

#include "autograd/gathers.hpp"
#include "espalier/core/formula_compiler.hpp"
#include "espalier/ops/activations.hpp"
#include "espalier/ops/math.hpp"
#include "kernels/sequences.hpp"
#include "ops/fold.hpp"
#include "runtime/tasks.hpp"

namespace espalier::detail {
namespace {

/// A softmax weight, from its score `x` and the largest, `y`, in bits, and the logarithm of the
/// total.
constexpr ScalarOp kSoftmaxWeight = internal_op(
    "softmax_weight", Typing::floating,
    [](auto x, auto y, auto z) { return exp2(minimum(x - y - z, 0)); }, kNoDerivatives);

/// The scores as [items, queries, keys, heads]. Unless they are `within_items`, there is one item.
class ScoreSpace {
 public:
  ScoreSpace(const ir::Attend& how, i64 query_rows)
      : dense_(how.bias->within_items),
        items_(dense_ ? how.queries.count : 1),
        queries_(query_rows / items_),
        keys_(how.key_rows / items_),
        heads_(how.heads) {}

  i64 size() const { return items_ * queries_ * keys_ * heads_; }

  ir::AffineMap map(const ir::ScoreStrides& by, bool with_heads = true) const {
    const i64 item = by.within_items ? by.item : by.query * queries_ + by.key * keys_;
    return ir::AffineMap{
        {{items_, item}, {queries_, by.query}, {keys_, by.key}, {with_heads ? heads_ : 1, by.head}}}
        .simplified();
  }
  /// A row of `x` for each score.
  Value read(const Value& x, const ir::ScoreStrides& by, i64 width = 1) const {
    return take_rows(x, ir::affine_relation(map(by)), size(), width);
  }
  Value column(const Value& x, const ir::ScoreStrides& by, i64 width, i64 index) const {
    return ir::gather(x, size(), {ir::affine_relation(map(by)), 1, width, {{{1, 1}}, index}});
  }

 private:
  bool dense_;
  i64 items_, queries_, keys_, heads_;
};

/// For each row, the range of keys that it has or is in, and its place in its own range.
Value ranks_of(const ir::RowRanges& side, const BufferPtr& partners, i64 rows, Device device) {
  const auto run = [=](ir::Call::Operands) {
    BufferPtr ranks = runtime::allocate<int>(device, 2 * rows);
    runtime::run_task(
        device, rows,
        kernels::RankRows{{data_of<int>(side.offsets), data_of<int>(side.members), side.length},
                          side.count,
                          data_of<int>(partners),
                          ranks->as<int>()},
        8);
    return ranks;
  };
  return ir::call({}, int32, 2 * rows, {run}, "rank_rows");
}

}  // namespace

Value bias_gradient(const ir::Attend& how, const AttentionValues& values,
                    const ScoreOperands& terms) {
  const i64 heads = how.heads, query_rows = values.q->size / how.head_dim / heads;
  const ScoreSpace space(how, query_rows);
  const i64 size = space.size();
  const ir::ScoreStrides query_heads{.query = heads, .head = 1}, key_heads{.key = heads, .head = 1};
  const auto dot = [&](const Value& of_query, const Value& of_key, i64 width) {
    return folded(apply(scalar_ops::mul, size * width, space.read(of_query, query_heads, width),
                        space.read(of_key, key_heads, width)),
                  size, nullptr, width, Reduction::sum);
  };
  const auto statistic = [&](int index) {
    return space.column(values.statistics, query_heads, ir::Attend::kStatistics, index);
  };

  const Value score =
      apply(scalar_ops::add, size,
            apply(scalar_ops::mul, size, dot(values.q, values.k, how.head_dim), how.scale),
            space.read(terms.bias, *how.bias));
  const Value weight =
      apply(kSoftmaxWeight, size, apply(scalar_ops::mul, size, score, std::numbers::log2e),
            statistic(0), statistic(2));
  Value slope = dot(values.g, values.v, how.width);
  if (how.dropout)
    slope = apply(scalar_ops::mul, size, slope, space.read(terms.dropout, *how.dropout));
  slope = apply(scalar_ops::mul, size, weight, apply(scalar_ops::sub, size, slope, statistic(1)));

  const Value of_queries = ranks_of(how.queries, how.partners, query_rows, terms.device),
              of_keys = ranks_of(how.keys, nullptr, how.key_rows, terms.device);
  for (int index = 0; index < (how.causal ? 2 : 1); ++index) {
    const Value seen =
        ir::map(index == 0 ? scalar_ops::equal : scalar_ops::greater_equal, {int32, boolean, size},
                space.column(of_queries, {.query = 1}, 2, index),
                space.column(of_keys, {.key = 1}, 2, index));
    slope = apply(scalar_ops::where, size, seen, slope, 0.0);
  }
  // A sum within a row needs no kernel of its own, which would store an element for each pair.
  const bool sums_heads = how.bias->head == 0;
  if (sums_heads) slope = folded(slope, size / heads, nullptr, heads, Reduction::sum);
  return transpose_rows(slope, ir::affine_relation(space.map(*how.bias, !sums_heads)),
                        terms.bias->size, 1);
}

}  // namespace espalier::detail
