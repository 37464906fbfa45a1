// Each loss term is one scalar op with an explicit derivative. A derivative composed from smaller
// ops would cancel in the tails, and be wrong at 0, where `abs` and `relu` have kinks but the loss
// is smooth.
#include "ops/loss.hpp"

#include "espalier/core/formula_compiler.hpp"
#include "espalier/ops/activations.hpp"
#include "espalier/ops/arithmetic.hpp"
#include "espalier/ops/cast.hpp"
#include "espalier/ops/index.hpp"
#include "espalier/ops/reduce.hpp"
#include "espalier/ops/softmax.hpp"
#include "ops/labels.hpp"

namespace espalier {
namespace detail {
namespace {

constexpr ScalarOp kSquaredError =
    internal_op("mse_loss", Typing::floating, [](auto x, auto y) { return square(x - y); });
constexpr ScalarOp kAbsoluteError =
    internal_op("l1_loss", Typing::floating, [](auto x, auto y) { return abs(x - y); });
constexpr ScalarOp kDivergence = internal_op(
    "kl_div", Typing::floating, [](auto x, auto y) { return where(y == 0, y, y * (log(y) - x)); },
    [](auto x, auto y) {
      return std::tuple{-y, where(y == 0, y, log(y) - x + 1)};
    });
constexpr ScalarOp kLogDivergence = internal_op("kl_div", Typing::floating, [](auto x, auto y) {
  return where(exp(y) == 0, 0, exp(y) * (y - x));
});
constexpr ScalarOp kGaussianDivergence = internal_op(
    "gaussian_kl", Typing::floating, [](auto x, auto y) { return 0.5f * (x * x + (expm1(y) - y)); },
    [](auto x, auto y) {
      return std::tuple{x, 0.5f * expm1(y)};
    });
/// (1 − y) softplus(x) + z y softplus(−x).
constexpr ScalarOp kBinaryEntropy = internal_op(
    "binary_cross_entropy_with_logits", Typing::floating,
    [](auto x, auto y, auto z) {
      return where(x < 0, -z * y, 1 - y) * x + (1 - y + z * y) * log1p(exp(-abs(x)));
    },
    [](auto x, auto y, auto z) {
      return std::tuple{(1 - y) * sigmoid(x) - z * y * sigmoid(-x),
                        where(x < 0, -z * x, -x) + (z - 1) * log1p(exp(-abs(x))), y * softplus(-x)};
    });
/// −log-probability `x` times target `y`. A class with a target of 0 adds 0, even if `x` is −∞.
constexpr ScalarOp kSurprise = internal_op(
    "cross_entropy", Typing::floating, [](auto x, auto y) { return where(y == 0, y, -x * y); },
    [](auto x, auto y) {
      return std::tuple{-y, -x};
    });
constexpr ScalarOp kRatioOrZero = internal_op(
    "mean", Typing::floating, [](auto x, auto y) { return where(y == 0, y, x / y); },
    [](auto x, auto y) {
      return std::tuple{where(y == 0, y, 1 / y), where(y == 0, y, -x / y / y)};
    });

Lazy<Tensor> pointwise_loss(const ScalarOp& op, const AnyTerm& input, const AnyTerm& target,
                            LossReduction reduction) {
  const Loss loss(op.name, input, target);
  return reduce_loss(loss.dense(loss.terms(op)), reduction);
}

/// Returns the one-hot labels, and a mask of the same shape. Both are 0 throughout an ignored row.
std::pair<Value, Value> expand_labels(const Loss& loss, i64 ignored) {
  const Tensor labels = checked_labels(kSurprise.name, loss.input().type, loss.target(), ignored);
  const i64 classes = loss.input().type.shape[-1], rows = labels.numel();
  const Value& column = Access::term(labels).value;
  const Value counts =
      along_rows(ir::map(scalar_ops::not_equal, {int64, boolean, rows}, column, whole(ignored)),
                 rows, classes);
  return {apply(scalar_ops::mul, rows * classes, one_hot_rows(column, classes), counts), counts};
}

}  // namespace

Lazy<Tensor> reduce_loss(const Lazy<Tensor>& terms, LossReduction reduction) {
  if (reduction == LossReduction::none) return terms;
  if (reduction == LossReduction::mean) return mean(terms);
  if (reduction == LossReduction::sum || terms.ndim() == 0) return sum(terms);
  return sum(terms) / double(std::max<i64>(terms.shape()[0], 1));
}

}  // namespace detail

Lazy<Tensor> mse_loss(const detail::AnyTerm& input, const detail::AnyTerm& target,
                      LossReduction reduction) {
  return detail::pointwise_loss(detail::kSquaredError, input, target, reduction);
}

Lazy<Tensor> l1_loss(const detail::AnyTerm& input, const detail::AnyTerm& target,
                     LossReduction reduction) {
  return detail::pointwise_loss(detail::kAbsoluteError, input, target, reduction);
}

Lazy<Tensor> kl_div(const detail::AnyTerm& input, const detail::AnyTerm& target,
                    KLDivOptions options) {
  return detail::pointwise_loss(options.log_target ? detail::kLogDivergence : detail::kDivergence,
                                input, target, options.reduction);
}

Lazy<Tensor> gaussian_kl(const detail::AnyTerm& mean, const detail::AnyTerm& logvar,
                         LossReduction reduction) {
  return detail::pointwise_loss(detail::kGaussianDivergence, mean, logvar, reduction);
}

Lazy<Tensor> binary_cross_entropy_with_logits(const detail::AnyTerm& input,
                                              const detail::AnyTerm& target,
                                              const BCEOptions& options) {
  using namespace detail;
  const Loss loss(kBinaryEntropy.name, input, target);
  Value terms = is_given(type_of(options.pos_weight))
                    ? loss.terms(kBinaryEntropy, loss.spread("pos_weight", options.pos_weight))
                    : loss.terms(kBinaryEntropy, 1.0);
  if (is_given(type_of(options.weight)))
    terms = apply(scalar_ops::mul, terms->size, terms, loss.spread("the weight", options.weight));
  return reduce_loss(loss.dense(terms), options.reduction);
}

// Labels are expanded to one-hot rows, only in registers, so both kinds of target take one path.
Lazy<Tensor> cross_entropy(const detail::AnyTerm& input, const detail::AnyTerm& target,
                           const CrossEntropyOptions& options) {
  using namespace detail;
  constexpr std::string_view kOp = kSurprise.name;
  const Loss loss(kOp, input, target);
  Type logits = loss.input().type;
  const i64 classes = channels_of(kOp, logits), size = logits.shape.numel();
  const float smoothing = options.label_smoothing;
  if (classes == 0) fail(kOp, "logits of shape ", logits.shape, " have no classes");
  if (!(smoothing >= 0 && smoothing <= 1))
    fail(kOp, "label_smoothing must be from 0 to 1, but is ", smoothing);
  check_per_channel(kOp, "the weight", type_of(options.weight), logits);

  const bool labelled = !is_floating(loss.target().type.dtype);
  if (!labelled) loss.check_shapes();
  const auto [truth, counts] = labelled
                                   ? expand_labels(loss, options.ignore_index)
                                   : std::pair(loss.target().value, constant(1, float32, size));
  const auto weighted = [&](const Value& x) {
    if (!is_given(type_of(options.weight))) return x;
    return apply(scalar_ops::mul, size, x, loss.spread("the weight", options.weight));
  };
  Value wanted = truth;
  if (smoothing > 0) {
    wanted = apply(scalar_ops::add, size, apply(scalar_ops::mul, size, truth, 1.0 - smoothing),
                   apply(scalar_ops::mul, size, counts, smoothing / double(classes)));
  }

  const Lazy<Tensor> log_probabilities = log_softmax(loss.dense(loss.input().value).float32());
  const Lazy<Tensor> terms =
      sum(loss.dense(ir::map(kSurprise, {float32, float32, size, kOp},
                             Access::lower(log_probabilities).value, weighted(wanted))),
          -1);
  if (!labelled || options.reduction != LossReduction::mean)
    return reduce_loss(terms, options.reduction);
  // Without weights, each row that is not ignored counts as 1.
  const Lazy<Tensor> shares = is_given(type_of(options.weight))
                                  ? Lazy<Tensor>(sum(loss.dense(weighted(truth)), -1))
                                  : Lazy<Tensor>(select(loss.dense(counts), -1, 0).float32());
  return elementwise(kRatioOrZero, sum(terms), sum(shares));
}

}  // namespace espalier
