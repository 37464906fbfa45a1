// Losses, as PyTorch defines them. See docs/ops.md.
//
// Operands are of any kind. A target has the shape of the input's features, and its voxels if it
// has any; nothing is broadcast. The result is dense and float32, whatever the operands' dtypes.
#pragma once

#include <cstdint>

#include "espalier/expr/eval.hpp"
#include "espalier/tensor/sparse_tensor.hpp"

namespace espalier {

/// A mean of no terms is 0.
enum class LossReduction : std::uint8_t {
  mean,
  sum,
  none,       ///< Each term, rows first.
  batchmean,  ///< The sum over the number of rows, or the size of a dense tensor's first axis.
};

ESPALIER_DETAIL_COMPOSITE(mse_loss, Lazy<Tensor>, dense, "The squared differences.", term(input),
                          term(target), option(LossReduction, reduction, LossReduction::mean));
ESPALIER_DETAIL_COMPOSITE(l1_loss, Lazy<Tensor>, dense, "The absolute differences.", term(input),
                          term(target), option(LossReduction, reduction, LossReduction::mean));

struct KLDivOptions {
  LossReduction reduction = LossReduction::mean;
  /// Whether the target holds logarithms too.
  bool log_target = false;
};

ESPALIER_DETAIL_COMPOSITE(kl_div, Lazy<Tensor>, dense,
                          "target · (log target − input), of log-probabilities `input`. A "
                          "probability of 0 in the target gives 0, and no gradient.",
                          term(input), term(target), option(KLDivOptions, options, {}));

ESPALIER_DETAIL_COMPOSITE(
    gaussian_kl, Lazy<Tensor>, dense,
    "A VAE's (mean² + exp(logvar) − 1 − logvar) / 2: the divergence from the standard normal.",
    term(mean), term(logvar), option(LossReduction, reduction, LossReduction::mean));

struct BCEOptions {
  /// Of each term, and of its positive part. They broadcast to the input's features.
  detail::Optional weight = {}, pos_weight = {};
  LossReduction reduction = LossReduction::mean;
};

ESPALIER_DETAIL_COMPOSITE(binary_cross_entropy_with_logits, Lazy<Tensor>, dense,
                          "The target is a probability or a boolean.", term(input), term(target),
                          option(const BCEOptions&, options, {}));

struct CrossEntropyOptions {
  /// [classes]. A mean over labels then divides by the sum of their weights.
  detail::Optional weight = {};
  std::int64_t ignore_index = -100;
  float label_smoothing = 0;
  LossReduction reduction = LossReduction::mean;
};

ESPALIER_DETAIL_COMPOSITE(cross_entropy, Lazy<Tensor>, dense,
                          "The last axis of `input` holds each class's logit. The target is either "
                          "probabilities of that shape, or integer labels without that axis or "
                          "with a 1 for it. Labels are evaluated and checked at once.",
                          term(input), term(target),
                          option(const CrossEntropyOptions&, options, {}));

struct SigmoidFocalOptions {
  /// The weight of the positives, and one less the negatives'. If it is negative, both are 1.
  float alpha = 0.25f;
  float gamma = 2;
  LossReduction reduction = LossReduction::mean;
};

ESPALIER_DETAIL_COMPOSITE(sigmoid_focal_loss, Lazy<Tensor>, dense,
                          "torchvision's: each binary cross-entropy times (1 − p)^gamma, where p "
                          "is the probability of the target.",
                          term(input), term(target),
                          option(const SigmoidFocalOptions&, options, {}));

struct FocalOptions {
  float gamma = 2;
  /// [classes].
  detail::Optional weight = {};
  std::int64_t ignore_index = -100;
  /// A mean is over the rows that are not ignored.
  LossReduction reduction = LossReduction::mean;
};

ESPALIER_DETAIL_COMPOSITE(focal_loss, Lazy<Tensor>, dense,
                          "Each row's `cross_entropy` with its label, times (1 − p)^gamma, where p "
                          "is the label's probability.",
                          term(input), term(target), option(const FocalOptions&, options, {}));

struct LovaszOptions {
  std::int64_t ignore_index = -100;
};

ESPALIER_DETAIL_COMPOSITE(
    lovasz_softmax, Lazy<Tensor>, dense,
    "A convex stand-in for 1 − IoU, from logits and labels as for `cross_entropy`. It is taken "
    "over the whole batch, and averaged over the classes that are present.",
    term(input), term(target), option(const LovaszOptions&, options, {}));

}  // namespace espalier
