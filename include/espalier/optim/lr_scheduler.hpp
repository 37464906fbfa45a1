// Learning-rate schedules. Each is a function of the step alone, so a resumed run has the same
// rates.
#pragma once

#include <cstdint>
#include <functional>
#include <vector>

#include "espalier/optim/optimizer.hpp"

namespace espalier::optim {

/// Returns the learning rate at `step`, counted from 0, for a group that started with `base_lr`.
using Schedule = std::function<double(std::int64_t step, double base_lr)>;

/// Multiplies the rate by `gamma` every `step_size` steps, like PyTorch's `StepLR`.
Schedule step_lr(std::int64_t step_size, double gamma = 0.1);
/// Multiplies the rate by `gamma` at each milestone, like `MultiStepLR`. Throws unless the
/// milestones ascend.
Schedule multi_step_lr(std::vector<std::int64_t> milestones, double gamma = 0.1);
/// Multiplies the rate by `gamma` at every step, like `ExponentialLR`.
Schedule exponential_lr(double gamma);
/// Scales the rate by a factor that moves linearly from `start_factor` to `end_factor` over
/// `total_iters` steps, like `LinearLR`.
Schedule linear_lr(double start_factor, double end_factor, std::int64_t total_iters);
/// Scales the rate by (1 − step / total_iters)^power until it reaches 0, like `PolynomialLR`.
Schedule polynomial_lr(std::int64_t total_iters, double power = 1);
/// Lowers the rate to `eta_min` along half a cosine over `t_max` steps, like `CosineAnnealingLR`.
Schedule cosine_annealing_lr(std::int64_t t_max, double eta_min = 0);

/// The options of `one_cycle_lr`.
struct OneCycleOptions {
  /// The fraction of the steps during which the rate rises.
  double pct_start = 0.3;
  /// The first rate is the peak divided by `div_factor`, and the last is the first divided by
  /// `final_div_factor`.
  double div_factor = 25, final_div_factor = 1e4;
  /// If true, the rate rises and falls linearly. Otherwise each phase is half a cosine.
  bool linear = false;
};

/// Raises the rate to a peak and then lowers it, like `OneCycleLR`. Each group's peak, PyTorch's
/// `max_lr`, is the rate that it started with. Momentum is not cycled.
Schedule one_cycle_lr(std::int64_t total_steps, const OneCycleOptions& options = {});
/// Uses `max_lr` as the peak of every group.
Schedule one_cycle_lr(double max_lr, std::int64_t total_steps, const OneCycleOptions& options = {});

/// Runs the schedules in turn. At each milestone the next schedule starts from its own step 0.
Schedule sequential_lr(std::vector<Schedule> schedules, std::vector<std::int64_t> milestones);

/// Sets the learning rate of every parameter group, on construction and at each `step()`. The
/// optimiser must outlive the scheduler.
class LRScheduler {
 public:
  LRScheduler(Optimizer& optimizer, Schedule schedule);

  /// Advances the schedule by one step.
  void step();
  /// Returns the number of steps so far.
  std::int64_t last_epoch() const { return last_epoch_; }

  /// `state_dict` and `load_state_dict` save and restore the position in the schedule.
  nn::StateDict state_dict() const;
  void load_state_dict(const nn::StateDict& state);

 private:
  void move_to(std::int64_t epoch);

  Optimizer* optimizer_;
  Schedule schedule_;
  std::vector<float> base_lrs_;
  std::int64_t last_epoch_ = 0;
};

}  // namespace espalier::optim
