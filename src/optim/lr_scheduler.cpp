#include "espalier/optim/lr_scheduler.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "nn/parts.hpp"
#include "optim/parts.hpp"

namespace espalier::optim {
namespace {

using Milestones = std::vector<std::int64_t>;

void check_ascending(const char* op, const Milestones& milestones) {
  if (std::ranges::is_sorted(milestones)) return;
  detail::fail(op, "the milestones must ascend, but are [", detail::join(milestones), ']');
}

std::size_t milestones_passed(const Milestones& milestones, std::int64_t step) {
  return std::ranges::upper_bound(milestones, step) - milestones.begin();
}

/// The fraction of `total` steps that are done, from 0 to 1.
double share_done(std::int64_t step, std::int64_t total) {
  return double(std::min(step, total)) / double(total);
}

}  // namespace

Schedule step_lr(std::int64_t step_size, double gamma) {
  detail::positive("step_lr", "step_size", step_size);
  return [=](std::int64_t step, double base) { return base * std::pow(gamma, step / step_size); };
}

Schedule multi_step_lr(Milestones milestones, double gamma) {
  check_ascending("multi_step_lr", milestones);
  return [gamma, milestones = std::move(milestones)](std::int64_t step, double base) {
    return base * std::pow(gamma, milestones_passed(milestones, step));
  };
}

Schedule exponential_lr(double gamma) { return step_lr(1, gamma); }

Schedule linear_lr(double start_factor, double end_factor, std::int64_t total_iters) {
  detail::positive("linear_lr", "total_iters", total_iters);
  return [=](std::int64_t step, double base) {
    return base * std::lerp(start_factor, end_factor, share_done(step, total_iters));
  };
}

Schedule polynomial_lr(std::int64_t total_iters, double power) {
  detail::positive("polynomial_lr", "total_iters", total_iters);
  return [=](std::int64_t step, double base) {
    return base * std::pow(1 - share_done(step, total_iters), power);
  };
}

Schedule cosine_annealing_lr(std::int64_t t_max, double eta_min) {
  detail::positive("cosine_annealing_lr", "t_max", t_max);
  return [=](std::int64_t step, double base) {
    const double angle = std::numbers::pi * double(step) / double(t_max);
    return std::lerp(eta_min, base, (1 + std::cos(angle)) / 2);
  };
}

Schedule one_cycle_lr(std::int64_t total_steps, const OneCycleOptions& options) {
  constexpr const char* kOp = "one_cycle_lr";
  detail::positive(kOp, "total_steps", total_steps);
  if (!(options.pct_start >= 0 && options.pct_start <= 1))
    detail::fail(kOp, "pct_start must be from 0 to 1, but is ", options.pct_start);
  if (!(options.div_factor > 0 && options.final_div_factor > 0))
    detail::fail(kOp, "div_factor and final_div_factor must be positive, but are ",
                 options.div_factor, " and ", options.final_div_factor);
  return [=](std::int64_t step, double peak) {
    const auto anneal = [&](double from, double to, double done, double length) {
      const double share = length > 0 ? std::min(done / length, 1.0) : 1;
      return std::lerp(from, to,
                       options.linear ? share : (1 - std::cos(std::numbers::pi * share)) / 2);
    };
    const double first = peak / options.div_factor,
                 top = options.pct_start * double(total_steps) - 1, now = double(step);
    return now <= top ? anneal(first, peak, now, top)
                      : anneal(peak, first / options.final_div_factor, now - top,
                               double(total_steps - 1) - top);
  };
}

Schedule one_cycle_lr(double max_lr, std::int64_t total_steps, const OneCycleOptions& options) {
  return [max_lr, cycle = one_cycle_lr(total_steps, options)](std::int64_t step, double) {
    return cycle(step, max_lr);
  };
}

Schedule sequential_lr(std::vector<Schedule> schedules, Milestones milestones) {
  constexpr const char* kOp = "sequential_lr";
  check_ascending(kOp, milestones);
  if (schedules.size() != milestones.size() + 1) {
    detail::fail(kOp, "a milestone lies between each two schedules, but there are ",
                 milestones.size(), " for ", schedules.size());
  }
  if (std::ranges::any_of(schedules, std::logical_not())) detail::fail(kOp, "a schedule is empty");
  return [schedules = std::move(schedules), milestones = std::move(milestones)](std::int64_t step,
                                                                                double base) {
    const std::size_t passed = milestones_passed(milestones, step);
    return schedules[passed](passed > 0 ? step - milestones[passed - 1] : step, base);
  };
}

LRScheduler::LRScheduler(Optimizer& optimizer, Schedule schedule)
    : optimizer_(&optimizer), schedule_(std::move(schedule)) {
  if (!schedule_) detail::fail("LRScheduler", "the schedule is empty");
  move_to(0);
}

void LRScheduler::step() { move_to(last_epoch_ + 1); }

void LRScheduler::move_to(std::int64_t epoch) {
  for (std::size_t group = 0; group < optimizer_->num_param_groups(); ++group) {
    // A group that was added since the last step joins with the rate that it was given.
    if (group == base_lrs_.size()) base_lrs_.push_back(optimizer_->lr(group));
    optimizer_->set_lr(float(schedule_(epoch, base_lrs_[group])), group);
  }
  last_epoch_ = epoch;
}

nn::StateDict LRScheduler::state_dict() const {
  std::vector<float> bases = base_lrs_;
  while (bases.size() < optimizer_->num_param_groups())
    bases.push_back(optimizer_->lr(bases.size()));
  return {{"last_epoch", detail::scalar_entry(last_epoch_)},
          {"base_lrs", Tensor(bases, {std::ssize(bases)})}};
}

void LRScheduler::load_state_dict(const nn::StateDict& state) {
  detail::StateReader reader("LRScheduler", state);
  const std::int64_t epoch = reader.count("last_epoch");
  const Tensor bases =
      reader.take("base_lrs", {std::int64_t(optimizer_->num_param_groups())}, float32);
  reader.finish();
  base_lrs_ = bases.to_vector<float>();
  move_to(epoch);
}

}  // namespace espalier::optim
