// Losses for classes that are rare: focal losses, and the Lovász extension of the Jaccard index.
#include <cfloat>

#include "espalier/ops/activations.hpp"
#include "espalier/ops/cast.hpp"
#include "espalier/ops/create.hpp"
#include "espalier/ops/loss.hpp"
#include "espalier/ops/math.hpp"
#include "espalier/ops/order.hpp"
#include "espalier/ops/reduce.hpp"
#include "espalier/ops/rows.hpp"
#include "espalier/ops/softmax.hpp"
#include "espalier/ops/view.hpp"
#include "ops/labels.hpp"
#include "ops/loss.hpp"
#include "ops/moves.hpp"
#include "ops/sort.hpp"

namespace espalier {
namespace {

using detail::Loss;

/// `missed` to the power `gamma`. The floor keeps its derivative finite.
Lazy<Tensor> focus(std::string_view op, const Lazy<Tensor>& missed, float gamma) {
  if (!(gamma >= 0)) detail::fail(op, "gamma must not be negative, but is ", gamma);
  return gamma == 2 ? Lazy(square(missed)) : Lazy(pow(maximum(missed, FLT_MIN), gamma));
}

}  // namespace

Lazy<Tensor> sigmoid_focal_loss(const detail::AnyTerm& input, const detail::AnyTerm& target,
                                const SigmoidFocalOptions& options) {
  constexpr std::string_view kOp = "sigmoid_focal_loss";
  const Loss loss(kOp, input, target);
  loss.check_shapes();
  if (!(options.alpha <= 1)) detail::fail(kOp, "alpha must be at most 1, but is ", options.alpha);
  const Lazy<Tensor> x = loss.dense(loss.input().value).float32(),
                     y = loss.dense(loss.target().value).float32();
  Lazy<Tensor> terms = binary_cross_entropy_with_logits(x, y, {.reduction = LossReduction::none}) *
                       focus(kOp, y * sigmoid(-x) + (1 - y) * sigmoid(x), options.gamma);
  if (options.alpha >= 0) terms = terms * (options.alpha * y + (1 - options.alpha) * (1 - y));
  return detail::reduce_loss(terms, options.reduction);
}

Lazy<Tensor> focal_loss(const detail::AnyTerm& input, const detail::AnyTerm& target,
                        const FocalOptions& options) {
  constexpr std::string_view kOp = "focal_loss";
  const Loss loss(kOp, input, target);
  detail::channels_of(kOp, loss.input().type);
  const Tensor labels =
      detail::checked_labels(kOp, loss.input().type, loss.target(), options.ignore_index);
  const auto entropy = [&](const detail::Optional& weight) {
    return cross_entropy(
        loss.dense(loss.input().value), labels,
        {.weight = weight, .ignore_index = options.ignore_index, .reduction = LossReduction::none});
  };
  const Lazy<Tensor> terms =
      entropy(options.weight) * focus(kOp, -expm1(-entropy({})), options.gamma);
  if (options.reduction != LossReduction::mean)
    return detail::reduce_loss(terms, options.reduction);
  return sum(terms) / maximum(sum(labels != options.ignore_index), 1);
}

// After Berman, Triki and Blaschko (2018). Each class's errors are sorted, largest first, and
// weighted by how much each adds to 1 − IoU if it and all before it are mistakes. Classes are
// columns, so the number of rows is never a width.
Lazy<Tensor> lovasz_softmax(const detail::AnyTerm& input, const detail::AnyTerm& target,
                            const LovaszOptions& options) {
  using namespace detail;
  constexpr std::string_view kOp = "lovasz_softmax";
  const Loss loss(kOp, input, target);
  const i64 classes = channels_of(kOp, loss.input().type);
  const Tensor labels = checked_labels(kOp, loss.input().type, loss.target(), options.ignore_index);
  const Shape shape{labels.numel(), classes};
  const Lazy<Tensor> logits = loss.dense(loss.input().value, shape).float32();
  if (shape.numel() == 0) return sum(logits);

  // An ignored row has the error 0, so it adds nothing wherever it falls.
  const Lazy<Tensor> counts = labels.reshape({shape[0], 1}) != options.ignore_index;
  const Lazy<Tensor> truth =
      counts && loss.dense(one_hot_rows(lowered(labels).value, classes), shape);
  const Lazy<Tensor> errors = where(counts, abs(truth.float32() - softmax(logits)), 0);
  const Value order =
      sorted_sources(kOp, lowered(errors).value, TensorLines(kOp, type_of(errors), 0), true);
  const auto in_order = [&](const Lazy<Tensor>& x) {
    return loss.dense(take_listed(lowered(x).value, order, 1, ir::Readers::one, kOp), shape);
  };

  const Lazy<Tensor> hit = in_order(truth), hits = cumsum(hit, 0), total = sum(truth, 0);
  const Lazy<Tensor> either =
      (total + arange(1, shape[0] + 1, labels.device()).reshape({shape[0], 1}) - hits).float32();
  const Lazy<Tensor> added =
      where(hit, 1 / either, (total - hits).float32() / (either * maximum(either - 1, 1)));
  return sum(sum(in_order(errors) * added, 0)) / maximum(sum(total > 0), 1);
}

}  // namespace espalier
