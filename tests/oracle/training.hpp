// Losses and optimisers, as PyTorch's documentation defines them.
#pragma once

#include <functional>

#include "oracle/array.hpp"

namespace oracle {

double sum_all(const Array& x);

/// By central differences.
Array gradient(const std::function<double(const Array&)>& function, const Array& x);

double binary_cross_entropy(double logit, double target, double pos_weight = 1);
double kl_div(double log_probability, double target);
double gaussian_kl(double mean, double logvar);

/// Each row's loss, of [rows, classes] logits and probabilities.
Array cross_entropy(const Array& logits, const Array& probabilities, const Array& weights);
/// The mean over the labels that are not `ignored`, by their weights.
double mean_cross_entropy(const Array& logits, const Array& labels, const Array& weights,
                          double ignored, double smoothing);

/// By the definition of the Lovász extension: the integral, over thresholds, of the Jaccard loss of
/// the rows whose errors reach the threshold.
double lovasz_softmax(const Array& logits, const Array& labels, double ignored);

struct Sgd {
  double lr, momentum = 0, dampening = 0, weight_decay = 0;
  bool nesterov = false;
  Array buffer = 0;
  int steps = 0;

  /// Gives the next weights.
  Array step(const Array& weights, Array gradient);
};

struct AdamW {
  double lr, beta1 = 0.9, beta2 = 0.999, eps = 1e-8, weight_decay = 1e-2;
  Array first = 0, second = 0;
  int steps = 0;

  Array step(const Array& weights, const Array& gradient);
};

}  // namespace oracle
