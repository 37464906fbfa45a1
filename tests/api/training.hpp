// Gradients, losses and optimisers. See released.cpp.
#pragma once

#include "operands.hpp"

namespace optim = es::optim;

inline void gradients() {
  const es::NoGrad off;
  const es::EnableGrad on;
  are<bool>(es::is_grad_enabled(), x.requires_grad());
  x.set_grad(x.requires_grad_().requires_grad_(false).grad());
  x.zero_grad(), x.backward(), x.backward(x);
  es::backward(t);
  es::backward({t, x}, Tensors(), es::BackwardOptions{.retain_graph = true});
  are<Tensors>(es::grad(t, x),
               es::grad(t, {t, x}, t, es::GradOptions{.retain_graph = true, .allow_unused = true}));
  are<es::SparseTensor>(
      es::with_backward(x, {t, x}, [](const es::SparseTensor&) { return Tensors(); }),
      es::checkpoint([](const es::SparseTensor& h) { return h; }, x));
}

inline void losses() {
  using R = es::LossReduction;
  are<Dense>(mse_loss(x, x), mse_loss(x, x, R::sum), l1_loss(x, x), l1_loss(x, x, R::none),
             gaussian_kl(x, x), gaussian_kl(x, x, R::batchmean), kl_div(x, x), cross_entropy(x, t),
             kl_div(x, x, es::KLDivOptions{.reduction = R::mean, .log_target = true}),
             binary_cross_entropy_with_logits(x, x));
  const es::BCEOptions bce{.weight = t, .pos_weight = t, .reduction = R::mean};
  const es::CrossEntropyOptions classes{
      .weight = t, .ignore_index = 0, .label_smoothing = 0, .reduction = R::mean};
  are<Dense>(binary_cross_entropy_with_logits(x, x, bce), cross_entropy(x, t, classes));
}

inline void optimizers(const std::vector<nn::Parameter>& params) {
  optim::SGD sgd(params,
                 optim::SGDOptions{
                     .lr = 1, .momentum = 0, .dampening = 0, .weight_decay = 0, .nesterov = false});
  optim::AdamW adam(params,
                    optim::AdamWOptions{.lr = 1, .betas = {0, 0}, .eps = 0, .weight_decay = 0});
  sgd.add_param_group(params, optim::SGD(params).options() = sgd.options(0));
  adam.add_param_group(params, optim::AdamW(params).options() = adam.options(0));

  optim::Optimizer& any = sgd;
  const optim::StepOptions options{.max_grad_norm = 1, .skip_non_finite = true, .loss_scale = 1};
  any.zero_grad(), any.set_lr(any.lr()), any.set_lr(any.lr(0), 0), any.set_precision(es::float16);
  exist(any.step().skipped, any.step().grad_norm, any.parameters(), any.num_param_groups());
  are<es::Tensor>(optim::grad_norm(params), optim::grad_norm(params, 2),
                  optim::clip_grad_norm_(params, 1), optim::clip_grad_norm_(params, 1, 2));
  optim::clip_grad_value_(params, 1);

  optim::GradScaler scaler(optim::GradScalerOptions{.init_scale = 1,
                                                    .growth_factor = 2,
                                                    .backoff_factor = 0,
                                                    .growth_interval = 1,
                                                    .enabled = true});
  are<optim::StepResult>(any.step(options), scaler.step(any), scaler.step(any, options));
  scaler.update();
  exist(scaler.scale(t), optim::GradScaler().get_scale());
  are<es::Tensor>(scaler.clip_grad_norm_(params, 1), scaler.clip_grad_norm_(params, 1, 2));
  scaler.clip_grad_value_(params, 1);

  are<optim::Schedule>(optim::step_lr(1), optim::step_lr(1, 0.1), optim::multi_step_lr({1}),
                       optim::multi_step_lr({1}, 0.1), optim::exponential_lr(0.1),
                       optim::linear_lr(0.1, 1, 1), optim::polynomial_lr(1),
                       optim::polynomial_lr(1, 2), optim::cosine_annealing_lr(1),
                       optim::cosine_annealing_lr(1, 0), optim::sequential_lr({}, {}));
  optim::LRScheduler scheduler(any, [](std::int64_t, double base_lr) { return base_lr; });
  scheduler.step();

  optim::WeightAverage average(params), moving(params, 0.9f);
  average.update_parameters(), average.copy_to_parameters();
  const optim::WeightAverage::Applied applied = average.applied();
  are<std::int64_t>(scheduler.last_epoch(), average.n_averaged());

  // A part needs `state_dict` and `load_state_dict`.
  const optim::TrainingState state{optim::TrainingState::Part("generator", generator),
                                   {"optimizer", any},
                                   {"scaler", scaler},
                                   {"scheduler", scheduler},
                                   {"average", average}};
  state.save("path"), state.load("path");
}
