// Sampling a flow by Euler's method, from noise at t = 1 to a sample at t = 0.
#pragma once

#include <array>
#include <functional>
#include <vector>
#include "espalier/espalier.hpp"

#include "espalier/models/trellis/model.hpp"

namespace espalier::models::trellis {

/// An Euler sampler with classifier-free guidance.
struct FlowEulerSampler {
  /// The noise that is left at t = 0.
  double sigma_min = 1e-5;
  /// The number of Euler steps.
  int steps = 50;
  /// A value above 1 concentrates the steps near t = 1, where the noise is.
  double rescale_t = 1;
  /// Classifier-free guidance: 0 ignores the condition, 1 follows it, and more exaggerates it.
  double guidance_strength = 3;
  /// How much of the standard deviation that guidance adds is removed again, from 0 to 1.
  double guidance_rescale = 0;
  /// Guidance applies at the times in this closed interval. Outside it the strength is 1.
  std::array<double, 2> guidance_interval{0, 1};

  /// Builds a sampler from its entry in a pipeline's configuration, `{"name", "args", "params"}`.
  static FlowEulerSampler from_config(const Config& config);

  /// A function that returns the model's velocity at `x` and `t`, with the condition if `cond` is
  /// true and without it otherwise.
  using Velocity = std::function<Sparse(const SparseTensor& x, double t, bool cond)>;
  /// A function that returns the velocities with and without the condition, in that order, from one
  /// batch.
  using Velocities = std::function<std::array<Sparse, 2>(const SparseTensor& x, double t)>;

  /// Returns the `steps + 1` sampling times, from 1 down to 0.
  std::vector<double> times() const;

  /// Integrates the flow from `noise`, and returns the sample. `on_step` is called after each step
  /// with the number of steps done. A guided step calls `both` once if it is given, and otherwise
  /// `model` twice.
  SparseTensor sample(const Velocity& model, SparseTensor noise,
                      const std::function<void(int)>& on_step = {},
                      const Velocities& both = {}) const;
};

}  // namespace espalier::models::trellis
