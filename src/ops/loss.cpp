// Each loss term is one scalar op with an explicit derivative. A derivative composed from smaller
// ops would cancel in the tails, and be wrong at 0, where `abs` and `relu` have kinks but the loss
// is smooth.
#include "espalier/ops/loss.hpp"

#include "espalier/core/formula_compiler.hpp"
#include "espalier/ops/activations.hpp"
#include "espalier/ops/arithmetic.hpp"
#include "espalier/ops/cast.hpp"
#include "espalier/ops/reduce.hpp"
#include "espalier/ops/softmax.hpp"
#include "ops/broadcast.hpp"
#include "ops/rule.hpp"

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

/// Checks a loss's operands, except for the target's shape, and has the steps that losses share.
class Loss {
 public:
  Loss(std::string_view op, const AnyTerm& input, const AnyTerm& target)
      : op_(op), input_(defined("the input", input)), target_(defined("the target", target)) {
    const Type &x = input_.type, &y = target_.type;
    check_floating(op, "the input", x);
    check_device(op, "the target", y, x);
    if (x.coord_set != nullptr && y.coord_set != nullptr)
      common_coord_set(op, *x.coord_set, *y.coord_set);
  }

  const Term& input() const { return input_; }
  const Term& target() const { return target_; }

  void check_shapes() const {
    if (target_.type.shape == input_.type.shape) return;
    fail(op_, "the target must have the shape of the input's features, ", input_.type.shape,
         ", but has ", target_.type.shape);
  }

  /// Applies `how` elementwise to the input, the target and an optional third operand.
  Value terms(const ScalarOp& how, Source third = {}) const {
    check_shapes();
    return ir::map(how, {float32, float32, input_.value->size, op_}, input_.value, target_.value,
                   std::move(third));
  }

  /// Broadcasts a weight to the shape of the input.
  Value spread(std::string_view name, const Optional& weight) const {
    const Type all = dense_like(input_.type, input_.type.shape);
    const Type own = dense_like(type_of(weight), type_of(weight).shape);
    check_device(op_, name, own, all);
    if (broadcast_types(op_, std::array{&all, &own}).shape != all.shape)
      fail(op_, name, " of shape ", own.shape, " does not broadcast to the input's ", all.shape);
    Arg operand(own, lowered(weight).value);
    broadcast(operand, all);
    return operand.value;
  }

  Lazy<Tensor> dense(Value value, const Shape& shape) const {
    const Type type{shape, nullptr, input_.type.device, value->dtype};
    return Lazy<Tensor>(make_term(type, std::move(value)));
  }
  Lazy<Tensor> dense(Value value) const { return dense(std::move(value), input_.type.shape); }

 private:
  const Term& defined(std::string_view name, const AnyTerm& operand) const {
    if (!operand.term) fail(op_, name, " is undefined");
    return *operand.term;
  }

  std::string_view op_;
  const Term &input_, &target_;
};

Lazy<Tensor> reduce_loss(const Lazy<Tensor>& terms, LossReduction reduction) {
  if (reduction == LossReduction::none) return terms;
  if (reduction == LossReduction::mean) return mean(terms);
  if (reduction == LossReduction::sum || terms.ndim() == 0) return sum(terms);
  return sum(terms) / double(std::max<i64>(terms.shape()[0], 1));
}

Lazy<Tensor> pointwise_loss(const ScalarOp& op, const AnyTerm& input, const AnyTerm& target,
                            LossReduction reduction) {
  const Loss loss(op.name, input, target);
  return reduce_loss(loss.dense(loss.terms(op)), reduction);
}

/// Returns the one-hot labels, and a mask of the same shape. Both are 0 throughout an ignored row.
std::pair<Value, Value> expand_labels(const Loss& loss, i64 ignored) {
  const Shape &shape = loss.input().type.shape, &given = loss.target().type.shape;
  const Shape each = shape.slice(0, shape.rank() - 1);
  if (given != each && given != shape.with(-1, 1)) {
    fail(kSurprise.name, "for logits of shape ", shape, " the labels must be ", each, ", but are ",
         given);
  }
  const i64 classes = shape[-1], rows = each.numel(), size = shape.numel();
  const Tensor labels(snapshot(Access::lower(loss.dense(loss.target().value, each))));
  for (const i64 label : labels.to_vector<i64>()) {
    if (label == ignored || (label >= 0 && label < classes)) continue;
    fail(kSurprise.name, "the label ", label, " is neither one of the ", classes,
         " classes nor the ignore_index, ", ignored);
  }
  const Value& column = Access::term(labels).value;
  const Value counts =
      along_rows(ir::map(scalar_ops::not_equal, {int64, boolean, rows}, column, whole(ignored)),
                 rows, classes);
  const Value matches =
      ir::map(scalar_ops::equal, {int32, boolean, size},
              along_rows(converted(column, int32), rows, classes),
              in_every_row(converted(ir::positions(classes), int32), rows, classes));
  return {apply(scalar_ops::mul, size, matches, counts), counts};
}

}  // namespace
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
  return elementwise(kRatioOrZero, sum(terms), sum(sum(loss.dense(weighted(truth)), -1)));
}

}  // namespace espalier
