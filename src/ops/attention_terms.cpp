#include "ops/attention_terms.hpp"

#include <cmath>

#include "espalier/ops/cast.hpp"
#include "espalier/ops/compare.hpp"
#include "espalier/ops/dropout.hpp"
#include "ops/broadcast.hpp"

namespace espalier::detail {
namespace {

bool are_dense(const Type& q, const Type& k) {
  return q.coord_set == nullptr && k.coord_set == nullptr;
}

/// The shape that a mask or a bias broadcasts to.
Shape shape_of_scores(const Type& q, const Type& k) {
  return are_dense(q, k) ? Shape{q.shape[0], q.shape[2], q.shape[1], k.shape[1]}
                         : Shape{rows_of_heads(q), rows_of_heads(k), q.shape[-2]};
}

/// Checks a mask or a bias, and gives it the axis of heads if it may lack that.
Lazy<Tensor> checked_term(std::string_view op, std::string_view name, const Optional& given,
                          const Type& q, const Type& k) {
  const Lazy<Tensor> term(collapse(given));
  check_device(op, name, type_of(term), q);
  const Shape all = shape_of_scores(q, k),
              own = !are_dense(q, k) && term.ndim() == 2 ? term.shape().join({1}) : term.shape();
  bool fits = are_dense(q, k) ? own.rank() <= 4 : own.rank() == 3;
  for (int axis = -own.rank(); fits && axis < 0; ++axis)
    fits = own[axis] == 1 || own[axis] == all[axis];
  if (!fits) {
    fail(op, name, " of shape ", term.shape(), " does not broadcast to ",
         are_dense(q, k) ? "[items, heads, queries, keys] = " : "[rows of q, rows of k, heads] = ",
         all);
  }
  return term.reshape(own);
}

}  // namespace

ScoreTerm score_bias(std::string_view op, const Type& q, const Type& k,
                     const AttentionOptions& options) {
  Lazy<Tensor> bias;
  if (is_given(type_of(options.bias))) {
    bias = checked_term(op, "the bias", options.bias, q, k);
    check_floating(op, "the bias", type_of(bias));
  }
  if (is_given(type_of(options.mask))) {
    const Lazy<Tensor> mask = checked_term(op, "the mask", options.mask, q, k);
    if (mask.dtype() != boolean)
      fail(op, "the mask must be boolean, but is ", mask.dtype(), ": give numbers as the bias");
    // 1 − 1 / mask is 0 or −∞, with no branch for the CPU to mispredict.
    bias = bias.defined() ? Lazy(where(mask, bias, -INFINITY)) : Lazy(1 - 1 / mask.float32());
  }
  if (!bias.defined()) return {};
  const std::vector<ir::Dim> dims = broadcast_dims(bias.shape(), shape_of_scores(q, k)).dims;
  return {are_dense(q, k) ? ir::ScoreStrides{dims[0].stride, dims[2].stride, dims[3].stride,
                                             dims[1].stride, true}
                          : ir::ScoreStrides{0, dims[0].stride, dims[1].stride, dims[2].stride},
          bias};
}

ScoreTerm score_dropout(const Type& q, const Type& k, const AttentionOptions& options) {
  const float p = dropout_probability(options.dropout);
  if (p == 0) return {};
  if (options.generator == nullptr) fail("attention", "dropout needs a generator, but it is null");
  const i64 keys = rows_of_heads(k), heads = q.shape[-2];
  const Lazy<Tensor> factors = dropout(
      ones({Shape{rows_of_heads(q), heads, keys}.numel()}, q.device), p, true, *options.generator);
  return {ir::ScoreStrides{.query = heads * keys, .key = 1, .head = keys}, factors};
}

}  // namespace espalier::detail
