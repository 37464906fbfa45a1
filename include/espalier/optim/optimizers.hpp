// SGD and AdamW, as PyTorch defines them.
//
// Both call `requires_grad_()` on their parameters, except on frozen ones. A parameter may be in
// one group only. A group's options may be changed between steps without recompiling any kernel.
#pragma once

#include <array>

#include "espalier/optim/optimizer.hpp"

namespace espalier::optim {

/// The options of a parameter group of `SGD`.
struct SGDOptions {
  /// The learning rate.
  float lr = 1e-3f;
  /// The factor by which the momentum buffer decays at each step.
  float momentum = 0;
  /// The gradient is multiplied by 1 − `dampening` before it is added to the momentum buffer.
  float dampening = 0;
  /// The L2 penalty: this times the parameter is added to the gradient.
  float weight_decay = 0;
  /// Whether to use Nesterov momentum.
  bool nesterov = false;
};

/// Stochastic gradient descent with optional momentum, like `torch.optim.SGD`.
class SGD final : public Optimizer {
 public:
  explicit SGD(const std::vector<nn::Parameter>& params, const SGDOptions& options = {});

  /// Adds parameters that have options of their own.
  void add_param_group(const std::vector<nn::Parameter>& params, const SGDOptions& options);
  /// Returns a group's options, which you may change between steps.
  SGDOptions& options(std::size_t group = 0) { return *options_[checked(group)]; }

 private:
  bool uses_moments(std::size_t group) const override { return options_[group]->momentum != 0; }
  void advance(Update& update) const override;

  std::vector<std::unique_ptr<SGDOptions>> options_;
};

/// The options of a parameter group of `AdamW`.
struct AdamWOptions {
  /// The learning rate.
  float lr = 1e-3f;
  /// The decay rates of the averages of the gradient and of its square.
  std::array<float, 2> betas = {0.9f, 0.999f};
  /// Added to the denominator of the update.
  float eps = 1e-8f;
  /// Decoupled weight decay: each step multiplies the parameter by 1 − lr · weight_decay.
  float weight_decay = 1e-2f;
};

/// Adam with decoupled weight decay, like `torch.optim.AdamW`.
class AdamW final : public Optimizer {
 public:
  explicit AdamW(const std::vector<nn::Parameter>& params, const AdamWOptions& options = {});

  /// Adds parameters that have options of their own.
  void add_param_group(const std::vector<nn::Parameter>& params, const AdamWOptions& options);
  /// Returns a group's options, which you may change between steps.
  AdamWOptions& options(std::size_t group = 0) { return *options_[checked(group)]; }

 private:
  void advance(Update& update) const override;

  std::vector<std::unique_ptr<AdamWOptions>> options_;
};

}  // namespace espalier::optim
