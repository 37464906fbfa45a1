// Sampling a flow by Euler's method, from noise at t = 1 to a sample at t = 0.
#pragma once

#include <array>
#include <functional>
#include <vector>
#include "espalier/espalier.hpp"

#include "espalier/models/trellis/model.hpp"

namespace espalier::models::trellis {

struct FlowEulerSampler {
  /// The noise that is left at t = 0.
  double sigma_min = 1e-5;
  int steps = 50;
  /// A value above 1 concentrates the steps near t = 1, where the noise is.
  double rescale_t = 1;
  /// Classifier-free guidance: 0 ignores the condition, 1 follows it, and more exaggerates it.
  double guidance_strength = 3;
  /// How much of the standard deviation that guidance adds is removed again, from 0 to 1.
  double guidance_rescale = 0;
  /// Guidance applies at the times in this closed interval. Outside it the strength is 1.
  std::array<double, 2> guidance_interval{0, 1};

  /// From a pipeline's `{"name", "args", "params"}`.
  static FlowEulerSampler from_config(const Config& config);

  /// The model's velocity at `x` and `t`, under the condition or without it.
  using Velocity = std::function<Sparse(const SparseTensor& x, double t, bool cond)>;
  /// Both of those velocities, in that order, from one batch.
  using Velocities = std::function<std::array<Sparse, 2>(const SparseTensor& x, double t)>;

  /// `steps + 1` times, from 1 down to 0.
  std::vector<double> times() const;

  /// Returns a sample. `on_step` is called after each step with the number of steps done. Without
  /// `both`, a guided step calls `model` twice.
  SparseTensor sample(const Velocity& model, SparseTensor noise,
                      const std::function<void(int)>& on_step = {},
                      const Velocities& both = {}) const;
};

}  // namespace espalier::models::trellis
