#include "autograd/attention_bias.hpp"

#include <numbers>

#include "autograd/elements.hpp"
#include "autograd/gathers.hpp"
#include "coords/scan.hpp"
#include "espalier/core/formula_compiler.hpp"
#include "espalier/ops/activations.hpp"
#include "espalier/ops/math.hpp"
#include "kernels/sequences.hpp"
#include "ops/fold.hpp"
#include "runtime/tasks.hpp"
#include "tensor/stored.hpp"

namespace espalier::detail {
namespace {

/// A softmax weight, from its score `x` and the largest, `y`, in bits, and the logarithm of the
/// total.
constexpr ScalarOp kSoftmaxWeight = internal_op(
    "softmax_weight", Typing::floating,
    [](auto x, auto y, auto z) { return exp2(minimum(x - y - z, 0)); }, kNoDerivatives);

kernels::Side side_of(const ir::RowRanges& side) {
  return {data_of<int>(side.offsets), data_of<int>(side.members), side.length};
}

/// The scores as [items, queries, keys, heads]. Unless they are `within_items`, there is one item.
class AllScores {
 public:
  AllScores(const ir::Attend& how, i64 query_rows)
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
  Value of_queries(const Value& x, i64 width) const {
    return read(x, {.query = heads_, .head = 1}, width);
  }
  Value of_keys(const Value& x, i64 width) const {
    return read(x, {.key = heads_, .head = 1}, width);
  }

 private:
  bool dense_;
  i64 items_, queries_, keys_, heads_;
};

/// The scores that attention computes, as [pairs, heads].
class ListedScores {
 public:
  /// Counts the pairs.
  ListedScores(const ir::Attend& how, i64 query_rows, Device device)
      : heads_(how.heads),
        query_rows_(query_rows),
        device_(device),
        counts_(runtime::allocate<int>(device, query_rows)),
        task_{.sequences = {side_of(how.queries), side_of(how.keys), data_of<int>(how.partners),
                            how.queries.count, 0},
              .causal = how.causal,
              .starts = nullptr,
              .counts = counts_->as<int>(),
              .queries = nullptr,
              .keys = nullptr} {
    runtime::run_task(device, query_rows, task_, 8);
    pairs_ = stored_tensor(counts_, {query_rows}, int32).sum().item<i64>();
  }

  i64 size() const { return pairs_ * heads_; }

  /// Must come before the functions below.
  void list() {
    const BufferPtr starts = sum_before(*counts_, query_rows_);
    task_.starts = starts->as<int>();
    task_.queries = (queries_ = runtime::allocate<int>(device_, pairs_))->as<int>();
    task_.keys = (keys_ = runtime::allocate<int>(device_, pairs_))->as<int>();
    runtime::run_task(device_, query_rows_, task_, 64);
  }

  Value places(const ir::ScoreStrides& by, bool with_heads = true) const {
    const auto times = [](const Value& x, i64 stride) {
      return ir::map(scalar_ops::mul, {int64, int64, x->size}, x, whole(stride));
    };
    Value first = ir::map(scalar_ops::add, {int64, int64, pairs_},
                          times(ir::input(queries_, int32, pairs_), by.query),
                          times(ir::input(keys_, int32, pairs_), by.key));
    if (!with_heads) return first;
    return ir::map(scalar_ops::add, {int64, int64, size()}, along_rows(first, pairs_, heads_),
                   in_every_row(times(ir::positions(heads_), by.head), pairs_, heads_));
  }
  Value read(const Value& x, const ir::ScoreStrides& by) const {
    return elements_at(x, places(by));
  }
  Value of_queries(const Value& x, i64 width) const { return rows_of(x, queries_, width); }
  Value of_keys(const Value& x, i64 width) const { return rows_of(x, keys_, width); }

 private:
  Value rows_of(const Value& x, const BufferPtr& table, i64 width) const {
    return take_rows(x, ir::reused_relation(table), pairs_, heads_ * width);
  }

  i64 heads_, query_rows_, pairs_ = 0;
  Device device_;
  BufferPtr counts_, queries_, keys_;
  kernels::ListScores task_;
};

Value column_of(const Value& x, i64 width, i64 index) {
  return ir::gather(x, x->size / width, {nullptr, 1, width, {{{1, 1}}, index}});
}

/// The gradient of each score, as if its query saw its key.
template <class Scores>
Value score_gradients(const Scores& scores, const ir::Attend& how, const AttentionValues& values,
                      const ScoreOperands& terms) {
  const i64 size = scores.size();
  const auto dot = [&](const Value& of_query, const Value& of_key, i64 width) {
    return folded(apply(scalar_ops::mul, size * width, scores.of_queries(of_query, width),
                        scores.of_keys(of_key, width)),
                  size, nullptr, width, Reduction::sum);
  };
  const auto statistic = [&](int index) {
    return scores.of_queries(column_of(values.statistics, ir::Attend::kStatistics, index), 1);
  };

  const Value score =
      apply(scalar_ops::add, size,
            apply(scalar_ops::mul, size, dot(values.q, values.k, how.head_dim), how.scale),
            scores.read(terms.bias, *how.bias));
  const Value weight =
      apply(kSoftmaxWeight, size, apply(scalar_ops::mul, size, score, std::numbers::log2e),
            statistic(0), statistic(2));
  Value slope = dot(values.g, values.v, how.width);
  if (how.dropout)
    slope = apply(scalar_ops::mul, size, slope, scores.read(terms.dropout, *how.dropout));
  return apply(scalar_ops::mul, size, weight, apply(scalar_ops::sub, size, slope, statistic(1)));
}

/// For each row, the range of keys that it has or is in, and its place in its own range.
Value ranks_of(const ir::RowRanges& side, const BufferPtr& partners, i64 rows, Device device) {
  const auto run = [=](ir::Call::Operands) {
    BufferPtr ranks = runtime::allocate<int>(device, 2 * rows);
    runtime::run_task(
        device, rows,
        kernels::RankRows{side_of(side), side.count, data_of<int>(partners), ranks->as<int>()}, 8);
    return ranks;
  };
  return ir::call({}, int32, 2 * rows, {run}, "rank_rows");
}

}  // namespace

BiasGradient bias_gradient(const ir::Attend& how, const AttentionValues& values,
                           const ScoreOperands& terms) {
  const i64 heads = how.heads, query_rows = values.q->size / how.head_dim / heads;
  // A sum within a row needs no kernel of its own, which would store an element for each pair.
  const bool sums_heads = how.bias->head == 0;
  const auto summed = [&](const Value& slope) {
    return sums_heads ? folded(slope, slope->size / heads, nullptr, heads, Reduction::sum) : slope;
  };
  const AllScores all(how, query_rows);
  const i64 size = all.size();
  if (!how.bias->within_items && how.queries.count > 1) {
    // A list is worth its memory if it leaves out most pairs.
    constexpr i64 kLeastSaving = 4;
    ListedScores listed(how, query_rows, terms.device);
    if (listed.size() == 0) return {};
    if (listed.size() <= std::min(size / kLeastSaving, kMaxRows)) {
      listed.list();
      return {summed(score_gradients(listed, how, values, terms)),
              listed.places(*how.bias, !sums_heads)};
    }
  }

  Value slope = score_gradients(all, how, values, terms);
  const Value of_queries = ranks_of(how.queries, how.partners, query_rows, terms.device),
              of_keys = ranks_of(how.keys, nullptr, how.key_rows, terms.device);
  for (int index = 0; index < (how.causal ? 2 : 1); ++index) {
    const Value seen =
        ir::map(index == 0 ? scalar_ops::equal : scalar_ops::greater_equal, {int32, boolean, size},
                all.read(column_of(of_queries, 2, index), {.query = 1}),
                all.read(column_of(of_keys, 2, index), {.key = 1}));
    slope = apply(scalar_ops::where, size, seen, slope, 0.0);
  }
  return {transpose_rows(summed(slope), ir::affine_relation(all.map(*how.bias, !sums_heads)),
                         terms.bias->size, 1)};
}

}  // namespace espalier::detail
