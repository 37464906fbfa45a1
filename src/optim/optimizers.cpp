#include "espalier/optim/optimizers.hpp"

#include <cmath>

#include "espalier/ops/arithmetic.hpp"
#include "espalier/ops/math.hpp"

namespace espalier::optim {

SGD::SGD(const std::vector<nn::Parameter>& params, const SGDOptions& options)
    : Optimizer("SGD", {"momentum_buffer"}) {
  add_param_group(params, options);
}

void SGD::add_param_group(const std::vector<nn::Parameter>& params, const SGDOptions& options) {
  auto own = std::make_unique<SGDOptions>(options);
  options_.reserve(options_.size() + 1);
  add_group(params, {{{"lr", &own->lr, INFINITY},
                      {"momentum", &own->momentum, INFINITY},
                      {"dampening", &own->dampening, INFINITY},
                      {"weight_decay", &own->weight_decay, INFINITY}},
                     {{"nesterov", &own->nesterov}}});
  options_.push_back(std::move(own));
}

void SGD::advance(Update& update) const {
  const auto& [rate, momentum, dampening, weight_decay, nesterov] = *options_[update.group];
  Lazy<Tensor> direction = update.gradient + weight_decay * update.weight;
  if (momentum != 0) {
    Lazy<Tensor>& velocity = update.moments[0];
    velocity = momentum * velocity + (update.moments_are_new ? 1 : 1 - dampening) * direction;
    direction = nesterov ? Lazy(direction + momentum * velocity) : velocity;
  }
  update.weight = update.weight - rate * direction;
}

AdamW::AdamW(const std::vector<nn::Parameter>& params, const AdamWOptions& options)
    : Optimizer("AdamW", {"exp_avg", "exp_avg_sq"}) {
  add_param_group(params, options);
}

void AdamW::add_param_group(const std::vector<nn::Parameter>& params, const AdamWOptions& options) {
  auto own = std::make_unique<AdamWOptions>(options);
  options_.reserve(options_.size() + 1);
  add_group(params, {{{"lr", &own->lr, INFINITY},
                      {"betas.0", &own->betas[0], 1},
                      {"betas.1", &own->betas[1], 1},
                      {"eps", &own->eps, INFINITY},
                      {"weight_decay", &own->weight_decay, INFINITY}}});
  options_.push_back(std::move(own));
}

void AdamW::advance(Update& update) const {
  const auto& [rate, betas, eps, weight_decay] = *options_[update.group];
  // Bias correction: the moments start at zero, and have reached this fraction of their true size.
  const auto filled = [&](double beta) { return 1 - std::pow(beta, double(update.step)); };
  Lazy<Tensor>&first = update.moments[0], &second = update.moments[1];
  first = betas[0] * first + (1 - betas[0]) * update.gradient;
  second = betas[1] * second + (1 - betas[1]) * square(update.gradient);
  const Lazy<Tensor> deviation = sqrt(second) * (1 / std::sqrt(filled(betas[1]))) + eps;
  update.weight = (1 - double(rate) * weight_decay) * update.weight -
                  rate / filled(betas[0]) * first / deviation;
}

}  // namespace espalier::optim
