#include "autograd/attention.hpp"

#include "autograd/attention_bias.hpp"

namespace espalier::detail {
namespace {

/// Packs two operands into rows [`a` | `b`], each part padded with zeros. A row of `a` is a head of
/// q or k, and a row of `b` is a head of the output's gradient or of v.
Value packed_heads(const ir::Attend& how, const Value& a, const Value& b, DType dtype) {
  const i64 rows = a->size / how.head_dim, total = how.packed_width();
  const auto padded = [&](const Value& x, i64 first, i64 width) {
    return ir::gather(x, rows,
                      {nullptr, total, width, {{{total, 1, first, first + width}}, -first}});
  };
  return ir::map(scalar_ops::add, {float32, dtype, rows * total}, padded(a, 0, how.head_dim),
                 padded(b, how.split(), how.width));
}

/// Slices `width` columns, starting at `first`, out of the packed result of a backward pass.
Value part_of_pass(const Value& pass, i64 first, i64 width) {
  const i64 total = pass->as<ir::Attend>()->result_width();
  return ir::gather(pass, pass->size / total, {nullptr, width, total, {{{width, 1}}, first}});
}

Value backward_pass(ir::Attend how, ir::Attend::Pass pass, Value own, Value other, Value statistics,
                    const ScoreOperands& terms) {
  how.pass = pass;
  how.splits_keys = false;
  return ir::attend(std::move(own), std::move(other), std::move(statistics), float32,
                    std::move(how),
                    pass == ir::Attend::Pass::queries ? "attention_dq" : "attention_dkv",
                    terms.bias, terms.dropout);
}

}  // namespace

AttentionGradients attention_gradients(const ir::Attend& how, const Value& q, const Value& k,
                                       const Value& v, const Value& result, const Value& gradient,
                                       const ScoreOperands& terms) {
  if (q->size == 0 || k->size == 0) {
    const auto zeros = [](const Value& x) {
      return ir::map(scalar_ops::copy, {float32, float32, x->size}, 0.);
    };
    return {{zeros(q), zeros(k), zeros(v)}};
  }
  // The kernels subtract δ = g · result from g · v, and the two nearly cancel. So δ must be
  // computed from g rounded to the same dtype that the GEMMs read.
  const DType dtype = q->dtype == k->dtype && k->dtype == v->dtype ? q->dtype : float32;
  const Value g = ir::map(scalar_ops::copy, {float32, dtype, gradient->size, {}, true}, gradient);
  const Value delta = ir::reduce(ir::map(scalar_ops::mul, {float32, float32, g->size}, g, result),
                                 g->size / how.width, {nullptr, how.width, &scalar_ops::add, 0});

  const Value queries = packed_heads(how, q, g, dtype), keys = packed_heads(how, k, v, dtype);
  const Value of_queries =
      backward_pass(how, ir::Attend::Pass::queries, queries, keys, delta, terms);
  const Value statistics = part_of_pass(of_queries, how.split(), ir::Attend::kStatistics);
  const Value of_keys =
      backward_pass(how, ir::Attend::Pass::keys, keys, queries, statistics, terms);
  return {
      {part_of_pass(of_queries, 0, how.head_dim), part_of_pass(of_keys, 0, how.head_dim),
       part_of_pass(of_keys, how.split(), how.width)},
      terms.bias_is_wanted ? bias_gradient(how, {q, k, v, g, statistics}, terms) : BiasGradient{}};
}

}  // namespace espalier::detail
