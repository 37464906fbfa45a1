// Loss functions, as PyTorch defines them. docs/differences.md lists the differences.
//
// Operands may be of any kind, and each row of a sparse tensor counts as one sample. A target must
// have the shape of the input's features, and the same voxels if it has any: nothing is broadcast.
// Classes are on the last axis. The result is dense and float32, whatever the operands' dtypes.
#pragma once

#include <cstdint>

#include "espalier/expr/eval.hpp"
#include "espalier/tensor/sparse_tensor.hpp"

namespace espalier {

/// How a loss combines its terms. A mean of no terms is 0. For a sparse input, `none` gives
/// features, which `x.replace` puts back on the voxels.
enum class LossReduction : std::uint8_t {
  mean,
  sum,
  none,       ///< Returns every term, with the rows as the first axis.
  batchmean,  ///< Divides the sum by the number of rows, or by a dense tensor's first size.
};

ESPALIER_DETAIL_COMPOSITE(mse_loss, Lazy<Tensor>, dense,
                          "Computes the squared error, (input − target)².", term(input),
                          term(target), option(LossReduction, reduction, LossReduction::mean));
ESPALIER_DETAIL_COMPOSITE(l1_loss, Lazy<Tensor>, dense,
                          "Computes the absolute error, |input − target|.", term(input),
                          term(target), option(LossReduction, reduction, LossReduction::mean));

/// The options of `kl_div`.
struct KLDivOptions {
  /// How the terms are combined.
  LossReduction reduction = LossReduction::mean;
  /// Whether the target holds log-probabilities too.
  bool log_target = false;
};

ESPALIER_DETAIL_COMPOSITE(kl_div, Lazy<Tensor>, dense,
                          "Computes the Kullback-Leibler divergence, target · (log target − "
                          "input). `input` holds log-probabilities. A target probability of 0 "
                          "contributes 0, and no gradient.",
                          term(input), term(target), option(KLDivOptions, options, {}));

ESPALIER_DETAIL_COMPOSITE(gaussian_kl, Lazy<Tensor>, dense,
                          "Computes a VAE's divergence from the standard normal distribution, "
                          "(mean² + exp(logvar) − 1 − logvar) / 2.",
                          term(mean), term(logvar),
                          option(LossReduction, reduction, LossReduction::mean));

/// The options of `binary_cross_entropy_with_logits`.
struct BCEOptions {
  /// `weight` multiplies each term, and `pos_weight` only its part for a positive target. Both
  /// broadcast to the input's features.
  detail::Optional weight = {}, pos_weight = {};
  /// How the terms are combined.
  LossReduction reduction = LossReduction::mean;
};

ESPALIER_DETAIL_COMPOSITE(binary_cross_entropy_with_logits, Lazy<Tensor>, dense,
                          "Computes the binary cross-entropy between the sigmoid of the logits "
                          "`input` and `target`, which holds probabilities or booleans.",
                          term(input), term(target), option(const BCEOptions&, options, {}));

/// The options of `cross_entropy`.
struct CrossEntropyOptions {
  /// A weight for each class, [classes]. A mean over labels then divides by the sum of their
  /// weights.
  detail::Optional weight = {};
  /// Rows with this label add nothing to the loss.
  std::int64_t ignore_index = -100;
  /// The share of the target, from 0 to 1, that is spread evenly over all classes.
  float label_smoothing = 0;
  /// How the terms are combined.
  LossReduction reduction = LossReduction::mean;
};

ESPALIER_DETAIL_COMPOSITE(cross_entropy, Lazy<Tensor>, dense,
                          "Computes the cross-entropy of the logits `input`, […, classes]. "
                          "`target` holds either probabilities of the same shape, or integer "
                          "labels of the shape […] or […, 1]. Labels are evaluated and checked on "
                          "the host at once. Throws if one is neither a class nor the "
                          "`ignore_index`.",
                          term(input), term(target),
                          option(const CrossEntropyOptions&, options, {}));

/// The options of `sigmoid_focal_loss`.
struct SigmoidFocalOptions {
  /// The weight of positive targets, at most 1. Negative targets get 1 − `alpha`. If `alpha` is
  /// negative, both weights are 1.
  float alpha = 0.25f;
  /// The exponent of the focusing factor. It must not be negative.
  float gamma = 2;
  /// How the terms are combined. Unlike in torchvision, the default is the mean.
  LossReduction reduction = LossReduction::mean;
};

ESPALIER_DETAIL_COMPOSITE(sigmoid_focal_loss, Lazy<Tensor>, dense,
                          "Computes torchvision's focal loss from logits: each binary "
                          "cross-entropy is multiplied by (1 − p)^gamma, where p is the predicted "
                          "probability of the target.",
                          term(input), term(target),
                          option(const SigmoidFocalOptions&, options, {}));

/// The options of `focal_loss`.
struct FocalOptions {
  /// The exponent of the focusing factor. It must not be negative.
  float gamma = 2;
  /// A weight for each class, [classes].
  detail::Optional weight = {};
  /// Rows with this label add nothing to the loss.
  std::int64_t ignore_index = -100;
  /// How the terms are combined. A mean is over the rows that are not ignored.
  LossReduction reduction = LossReduction::mean;
};

ESPALIER_DETAIL_COMPOSITE(focal_loss, Lazy<Tensor>, dense,
                          "Computes the multi-class focal loss: each row's `cross_entropy` with "
                          "its integer label is multiplied by (1 − p)^gamma, where p is the "
                          "predicted probability of the label.",
                          term(input), term(target), option(const FocalOptions&, options, {}));

/// The options of `lovasz_softmax`.
struct LovaszOptions {
  /// Rows with this label add nothing to the loss.
  std::int64_t ignore_index = -100;
};

ESPALIER_DETAIL_COMPOSITE(lovasz_softmax, Lazy<Tensor>, dense,
                          "Computes the Lovász-Softmax loss, a convex surrogate for 1 − IoU. It "
                          "takes logits and integer labels, as `cross_entropy` does. The loss is "
                          "computed over the whole batch and averaged over the classes that are "
                          "present, so it has no `reduction`.",
                          term(input), term(target), option(const LovaszOptions&, options, {}));

}  // namespace espalier
