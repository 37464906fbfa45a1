#include "support/gradients.hpp"

#include <cmath>
#include <numeric>
#include <sstream>

#include "espalier/espalier.hpp"
#include "support/together.hpp"

namespace {

double dot(const oracle::Array& a, const oracle::Array& b) {
  return std::inner_product(a.values.begin(), a.values.end(), b.values.begin(), 0.0);
}

/// The sum of the oracle's outputs times `weights`, with `step` added to one leaf.
double nudged_loss(const Differentiable& program, std::uint64_t seed,
                   const std::vector<oracle::Array>& weights, std::size_t leaf,
                   const oracle::Array& step) {
  Samples samples(seed);
  std::size_t drawn = 0;
  samples.on_draw = [&](Twin<es::Tensor>& value) {
    if (drawn++ == leaf) value.plain = value.plain + step;
  };
  double loss = 0;
  auto weight = weights.begin();
  for (const Outcome& outcome : program(samples)) loss += dot(outcome.plain, *weight++);
  return loss;
}

}  // namespace

Verdict values_agree(const Differentiable& program, std::uint64_t seed) {
  Samples samples(seed);
  Together all;
  int number = 0;
  for (const Outcome& outcome : program(samples))
    all.expect("outcome " + std::to_string(number++), outcome.lazy, outcome.plain);
  return all.agree();
}

Verdict gradients_agree(const Differentiable& program, double tolerance, std::uint64_t seed) {
  constexpr double kStep = 1e-7;
  Samples samples(seed), noise(~seed);
  std::vector<es::Tensor> leaves, seeds;
  samples.on_draw = [&](Twin<es::Tensor>& value) {
    leaves.push_back(value.tensor.requires_grad_());
  };
  std::vector<es::Lazy<es::Tensor>> outputs;
  std::vector<oracle::Array> weights;
  for (const Outcome& outcome : program(samples)) {
    const auto weight = twin(noise.array(outcome.plain.shape), outcome.lazy.dtype());
    outputs.push_back(outcome.lazy);
    weights.push_back(weight.plain);
    seeds.emplace_back(weight.tensor.reshape(outcome.lazy.shape()));
  }
  const std::vector<es::Tensor> gradients =
      es::grad(outputs, leaves, seeds, {.allow_unused = true});

  std::ostringstream faults;
  for (std::size_t leaf = 0; leaf < leaves.size(); ++leaf) {
    const es::Shape shape = leaves[leaf].shape();
    const oracle::Array direction = noise.array({shape.begin(), shape.end()});
    const oracle::Array got = gradients[leaf].defined() ? download(gradients[leaf]) : direction * 0;
    const double slope = (nudged_loss(program, seed, weights, leaf, direction * kStep) -
                          nudged_loss(program, seed, weights, leaf, direction * -kStep)) /
                         (2 * kStep);
    const bool typed =
        !gradients[leaf].defined() ||
        (gradients[leaf].dtype() == leaves[leaf].dtype() && gradients[leaf].shape() == shape);
    // The 1 is for gradients that cancel to nothing.
    if (typed &&
        std::abs(dot(got, direction) - slope) <= tolerance * (std::sqrt(dot(got, got)) + 1))
      continue;
    faults << "leaf " << leaf << ", " << shape << ", has the slope " << dot(got, direction)
           << " in place of " << slope << (typed ? "\n" : ", or another type\n");
  }
  return {leaves.empty() ? "nothing was drawn" : faults.str()};
}
