#include "oracle/training.hpp"

#include <algorithm>
#include <numeric>

#include "oracle/axes.hpp"
#include "oracle/scalars.hpp"

namespace oracle {

double sum_all(const Array& x) { return std::accumulate(x.values.begin(), x.values.end(), 0.0); }

Array gradient(const std::function<double(const Array&)>& function, const Array& x) {
  constexpr double kNudge = 1e-6;
  Array slopes = x;
  for (std::size_t i = 0; i < x.values.size(); ++i) {
    Array above = x, below = x;
    above.values[i] += kNudge;
    below.values[i] -= kNudge;
    slopes.values[i] = (function(above) - function(below)) / (2 * kNudge);
  }
  return slopes;
}

double binary_cross_entropy(double logit, double target, double pos_weight) {
  return pos_weight * target * softplus(-logit) + (1 - target) * softplus(logit);
}

double kl_div(double log_probability, double target) {
  return target == 0 ? 0 : target * (std::log(target) - log_probability);
}

double gaussian_kl(double mean, double logvar) {
  return (mean * mean + std::exp(logvar) - 1 - logvar) / 2;
}

Array cross_entropy(const Array& logits, const Array& probabilities, const Array& weights) {
  const auto term = [](double p, double wanted) { return wanted == 0 ? 0 : -wanted * std::log(p); };
  return reduce(zip(term, softmax(logits, 1), probabilities * weights), {1},
                statistic(Reduction::sum));
}

double mean_cross_entropy(const Array& logits, const Array& labels, const Array& weights,
                          double ignored, double smoothing) {
  const std::int64_t classes = logits.shape[1];
  Array probabilities = Array::zeros(logits.shape);
  double mass = 0;
  for (std::int64_t row = 0; row < logits.shape[0]; ++row) {
    const double label = labels.values[row];
    if (label == ignored) continue;
    mass += weights.values[std::size_t(label)];
    for (std::int64_t c = 0; c < classes; ++c) {
      probabilities.values[row * classes + c] =
          (double(c) == label ? 1 - smoothing : 0) + smoothing / double(classes);
    }
  }
  return sum_all(cross_entropy(logits, probabilities, weights)) / mass;
}

double lovasz_softmax(const Array& logits, const Array& labels, double ignored) {
  const Array probabilities = softmax(logits, 1);
  double total = 0, present = 0;
  for (std::int64_t c = 0; c < logits.shape[1]; ++c) {
    const auto members = double(std::ranges::count(labels.values, double(c)));
    if (members == 0) continue;
    ++present;
    std::vector<std::pair<double, bool>> errors;
    for (std::size_t row = 0; row < labels.values.size(); ++row) {
      const bool member = labels.values[row] == double(c);
      const double p = probabilities.values[row * logits.shape[1] + c];
      if (labels.values[row] != ignored) errors.emplace_back(member ? 1 - p : p, member);
    }
    std::ranges::sort(errors);
    double below = 0;
    for (auto first = errors.begin(); first != errors.end(); below = first++->first) {
      const auto missed =
          double(std::count_if(first, errors.end(), [](auto e) { return e.second; }));
      const double invented = double(errors.end() - first) - missed;
      total += (first->first - below) * (1 - (members - missed) / (members + invented));
    }
  }
  return total / std::max(present, 1.);
}

Array Sgd::step(const Array& weights, Array gradient) {
  gradient = gradient + weight_decay * weights;
  if (momentum != 0) {
    buffer = steps++ == 0 ? gradient : momentum * buffer + (1 - dampening) * gradient;
    gradient = nesterov ? gradient + momentum * buffer : buffer;
  }
  return weights - lr * gradient;
}

Array AdamW::step(const Array& weights, const Array& gradient) {
  ++steps;
  first = beta1 * first + (1 - beta1) * gradient;
  second = beta2 * second + (1 - beta2) * gradient * gradient;
  const Array mean = first / (1 - std::pow(beta1, steps));
  const Array power = second / (1 - std::pow(beta2, steps));
  return weights - lr * weight_decay * weights - lr * mean / (map(sqrt, power) + eps);
}

}  // namespace oracle
