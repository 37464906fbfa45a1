#include "espalier/ops/attention.hpp"

#include <cmath>

#include "coords/partition.hpp"
#include "kernels/split_k.hpp"
#include "ops/attention_terms.hpp"
#include "ops/rule.hpp"

namespace espalier::detail::rules {
namespace {

i64 items_of(const Type& x) {
  return x.coord_set != nullptr ? x.coord_set->layout().items() : x.shape[0];
}

void check_operand(std::string_view op, std::string_view name, const Type& x, const Type& q) {
  check_device(op, name, x, q);
  check_floating(op, name, x);
  if (x.coord_set != nullptr && x.shape.rank() != 3)
    fail(op, "a row of ", name, " must be [heads, D], but is ", x.shape.slice(1));
  if (x.coord_set == nullptr) {
    if (x.shape.rank() != 4)
      fail(op, "a dense ", name, " must be [items, length, heads, D], but is ", x.shape);
    check_rows(op, x.shape.slice(0, 2).numel());
  }
  if (x.shape[-1] < 1 || x.shape[-1] > ir::Attend::kMaxHeadSize) {
    fail(op, "the head size of ", name, " must be from 1 to ", ir::Attend::kMaxHeadSize,
         ", but is ", x.shape[-1]);
  }
  if (x.shape[-2] != q.shape[-2])
    fail(op, "q has ", q.shape[-2], " heads, but ", name, " has ", x.shape[-2]);
  if (items_of(x) != items_of(q))
    fail(op, "q has ", items_of(q), " items, but ", name, " has ", items_of(x));
}

/// Checks the operands and returns their Attend node. The caller fills in `queries` and `keys`.
ir::Attend checked(std::string_view op, const Type& q, const Type& k, const Type& v,
                   const AttentionOptions& options) {
  check_operand(op, "q", q, q);
  check_operand(op, "k", k, q);
  check_operand(op, "v", v, q);
  const i64 head_dim = q.shape[-1];
  if (k.shape[-1] != head_dim)
    fail(op, "q has the head size ", head_dim, ", but k has ", k.shape[-1]);
  if (k.coord_set != nullptr && v.coord_set != nullptr) {
    common_coord_set(op, *k.coord_set, *v.coord_set);
  } else if (k.shape.with(-1, 1) != v.shape.with(-1, 1)) {
    fail(op, "k and v must have the same rows, but their shapes are ", k.shape, " and ", v.shape);
  }
  const float scale = options.scale.value_or(1 / std::sqrt(static_cast<float>(head_dim)));
  if (!std::isfinite(scale)) fail(op, "the scale must be finite, but is ", scale);
  return {.heads = q.shape[-2],
          .head_dim = head_dim,
          .width = v.shape[-1],
          .key_rows = rows_of_heads(k),
          .scale = scale,
          .causal = options.causal};
}

ir::RowRanges items_as_runs(const Type& x) {
  if (x.coord_set == nullptr) return {.count = items_of(x), .length = x.shape[1]};
  return {items_of(x), x.coord_set->layout().starts()};
}

i64 length_of_item(const Type& x, i64 item) {
  if (x.coord_set == nullptr) return x.shape[1];
  const std::vector<i64>& offsets = x.coord_set->layout().offsets();
  return offsets[item + 1] - offsets[item];
}

bool splits_some_keys(const Type& q, const Type& k) {
  for (i64 item = 0; item < items_of(q); ++item) {
    const i64 queries = length_of_item(q, item);
    if (queries > 0 && kernels::key_splits(queries, length_of_item(k, item)) > 1) return true;
  }
  return false;
}

RulePtr attended(std::string_view op, const Type& q, const Type& k, const Type& v,
                 const ir::Attend& node, const AttentionOptions& options) {
  Type result = shaped(q, q.shape.with(-1, node.width));
  result.dtype = promote(q.dtype, promote(k.dtype, v.dtype));
  const ScoreTerm bias = score_bias(op, q, k, options), dropout = score_dropout(q, k, options);
  return rule(op, result, [=, dtype = result.dtype, size = result.shape.numel()](Values in) {
    if (in[1]->size == 0) return constant(0, dtype, size);
    ir::Attend how = node;
    how.bias = bias.strides;
    how.dropout = dropout.strides;
    return ir::attend(in[0], in[1], in[2], dtype, std::move(how), op, bias.value(),
                      dropout.value());
  });
}

}  // namespace

RulePtr attention(const Type& q, const Type& k, const Type& v, const AttentionOptions& options) {
  constexpr std::string_view kOp = "attention";
  ir::Attend node = checked(kOp, q, k, v, options);
  node.queries = items_as_runs(q);
  node.keys = items_as_runs(k);
  // Under a causal mask, few queries see few keys.
  node.splits_keys = q.device.is_cuda() && !node.causal && splits_some_keys(q, k);
  return attended(kOp, q, k, v, node, options);
}

RulePtr window_attention(const Type& q, const Type& k, const Type& v, const Windows& of_queries,
                         const Windows& of_keys, const AttentionOptions& options) {
  constexpr std::string_view kOp = "window_attention";
  ir::Attend node = checked(kOp, q, k, v, options);
  const Partition queries =
      partition(kOp, q.coord_set->voxels(), of_queries.size, of_queries.shift);
  const Partition keys = partition(kOp, k.coord_set->voxels(), of_keys.size, of_keys.shift);
  node.queries = {queries.groups.count, queries.groups.offsets, queries.groups.members};
  node.keys = {keys.groups.count, keys.groups.offsets, keys.groups.members};
  node.partners = pair_windows(q.coord_set->voxels(), queries, keys);
  return attended(kOp, q, k, v, node, options);
}

}  // namespace espalier::detail::rules
