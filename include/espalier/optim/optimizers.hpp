// SGD and AdamW, as PyTorch defines them.
//
// Both call `requires_grad_()` on their parameters, except on frozen ones. A parameter may be in
// one group only. A group's options may be changed between steps without recompiling any kernel.
#pragma once

#include <array>

#include "espalier/optim/optimizer.hpp"

namespace espalier::optim {

struct SGDOptions {
  float lr = 1e-3f;
  float momentum = 0;
  float dampening = 0;
  /// The L2 penalty: this times the parameter is added to the gradient.
  float weight_decay = 0;
  bool nesterov = false;
};

class SGD final : public Optimizer {
 public:
  explicit SGD(const std::vector<nn::Parameter>& params, const SGDOptions& options = {});

  void add_param_group(const std::vector<nn::Parameter>& params, const SGDOptions& options);
  SGDOptions& options(std::size_t group = 0) { return *options_[checked(group)]; }

 private:
  bool uses_moments(std::size_t group) const override { return options_[group]->momentum != 0; }
  void advance(Update& update) const override;

  std::vector<std::unique_ptr<SGDOptions>> options_;
};

struct AdamWOptions {
  float lr = 1e-3f;
  std::array<float, 2> betas = {0.9f, 0.999f};
  float eps = 1e-8f;
  /// Decoupled weight decay: each step multiplies the parameter by 1 − lr · weight_decay.
  float weight_decay = 1e-2f;
};

class AdamW final : public Optimizer {
 public:
  explicit AdamW(const std::vector<nn::Parameter>& params, const AdamWOptions& options = {});

  void add_param_group(const std::vector<nn::Parameter>& params, const AdamWOptions& options);
  AdamWOptions& options(std::size_t group = 0) { return *options_[checked(group)]; }

 private:
  void advance(Update& update) const override;

  std::vector<std::unique_ptr<AdamWOptions>> options_;
};

}  // namespace espalier::optim
