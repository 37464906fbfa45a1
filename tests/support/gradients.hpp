// Holding gradients against finite differences of the oracle.
#pragma once

#include <functional>
#include <vector>

#include "support/compare.hpp"
#include "support/samples.hpp"

/// A result in both forms.
struct Outcome {
  template <es::Expression E>
  Outcome(const E& expression, oracle::Array its_plain)
      : lazy(elements_of(expression)), plain(std::move(its_plain)) {}

  es::Lazy<es::Tensor> lazy;
  oracle::Array plain;
};

using Differentiable = std::function<std::vector<Outcome>(Samples& samples)>;

Verdict values_agree(const Differentiable& program, std::uint64_t seed = 1);

/// Each real tensor that `program` draws is a leaf. Along a random direction, its gradient must
/// give the oracle's slope, within `tolerance` times the gradient's norm.
Verdict gradients_agree(const Differentiable& program, double tolerance = 2e-5,
                        std::uint64_t seed = 1);
