#include "espalier/optim/optimizer.hpp"

#include <algorithm>
#include <cmath>

#include "espalier/expr/eval.hpp"
#include "espalier/ops/arithmetic.hpp"
#include "espalier/ops/compare.hpp"
#include "optim/parts.hpp"
#include "runtime/devices.hpp"

namespace espalier::optim {

using detail::fail;
using detail::flattened;
using detail::str;
using detail::with_shape;

struct Optimizer::Slot {
  nn::Parameter parameter;
  std::size_t group;
  std::int64_t steps = 0;
  /// One tensor for each of `moment_names_`, or none if the parameter has no moments yet.
  std::vector<Tensor> moments = {};
  Tensor master = {};
  /// The gradient that was applied to this parameter by a step that then failed at a later one.
  /// Rolling back would need a second copy of all the state, so a retry skips this parameter
  /// instead.
  std::weak_ptr<const detail::Buffer> applied = {};

  /// Returns a state tensor, flattened and on the parameter's current device. A missing one becomes
  /// materialised zeros, so that the first step uses the same kernel as later ones.
  Tensor state(const Tensor& kept) const {
    const Device device = parameter.device();
    return kept.defined() ? flattened(kept.to(device)) : Tensor(zeros({parameter.numel()}, device));
  }

  /// Returns the weight to update, flattened and in float32. An element of the master copy is used
  /// only if it still rounds to the parameter's, so new weights may be loaded or assigned at any
  /// time.
  Lazy<Tensor> weight() const {
    const Tensor value = flattened(parameter.value());
    if (value.dtype() == float32) return value;
    const Tensor precise = state(master);
    return where(precise.to(value.dtype()) == value, precise, value);
  }
};

Optimizer::Optimizer(const char* name, std::vector<const char*> moment_names)
    : name_(name), moment_names_(std::move(moment_names)) {}

Optimizer::~Optimizer() = default;

void Optimizer::check(const Setting& setting, float value) const {
  if (value >= 0 && value < setting.limit) return;
  fail(name_, setting.name, " must be at least 0 and ",
       std::isinf(setting.limit) ? "finite" : str("below ", setting.limit), ", but is ", value);
}

std::size_t Optimizer::checked(std::size_t group) const {
  if (group >= groups_.size()) fail(name_, "there is no group ", group, " among ", groups_.size());
  return group;
}

void Optimizer::add_group(const std::vector<nn::Parameter>& params, Group group) {
  if (group.settings.empty()) fail(name_, "a group's first setting must be its learning rate");
  for (const Setting& setting : group.settings) check(setting, *setting.value);
  if (params.empty()) fail(name_, "a group needs at least one parameter");
  std::vector<nn::Parameter> known = parameters();
  for (std::size_t i = 0; i < params.size(); ++i) {
    if (!params[i].defined()) fail(name_, "parameter ", i, " is undefined");
    if (!is_floating(params[i].dtype()))
      fail(name_, "parameter ", i, " must be floating-point, but is ", params[i].dtype());
    if (std::ranges::any_of(known, [&](const auto& other) { return other.is(params[i]); }))
      fail(name_, "parameter ", i, ", of shape ", params[i].shape(), ", has been given before");
    known.push_back(params[i]);
  }
  for (const nn::Parameter& parameter : params) {
    if (!parameter.is_frozen()) parameter.requires_grad_();
  }
  slots_.reserve(known.size());  // So that nothing can throw once the group has been added.
  groups_.push_back(std::move(group));
  for (const nn::Parameter& parameter : params) slots_.push_back({parameter, groups_.size() - 1});
}

std::vector<nn::Parameter> Optimizer::parameters() const {
  std::vector<nn::Parameter> all;
  all.reserve(slots_.size());
  for (const Slot& slot : slots_) all.push_back(slot.parameter);
  return all;
}

float Optimizer::lr(std::size_t group) const {
  return *groups_[checked(group)].settings.front().value;
}

void Optimizer::set_lr(float value, std::size_t group) {
  const Setting& rate = groups_[checked(group)].settings.front();
  check(rate, value);
  *rate.value = value;
}

void Optimizer::set_lr(float value) {
  for (std::size_t group = 0; group < groups_.size(); ++group) set_lr(value, group);
}

void Optimizer::zero_grad() const {
  for (const Slot& slot : slots_) {
    if (slot.parameter.requires_grad()) slot.parameter.zero_grad();
  }
}

StepResult Optimizer::step(const StepOptions& options) {
  for (const Group& group : groups_) {
    for (const Setting& setting : group.settings) check(setting, *setting.value);
  }
  if (!(options.loss_scale > 0 && std::isfinite(options.loss_scale)))
    fail(name_, "loss_scale must be positive and finite, but is ", options.loss_scale);
  if (options.max_grad_norm && !(*options.max_grad_norm >= 0))
    fail(name_, "max_grad_norm must not be negative, but is ", *options.max_grad_norm);
  for (const Slot& slot : slots_) {
    detail::runtime::refuse_capture(
        slot.parameter.device(),
        "an optimiser's step, which every replay would take from the same values,");
    if (options.loss_scale == 1 && detail::has_scaled_gradient(slot.parameter))
      fail(name_, "the gradients are scaled by a GradScaler: call its step, or give loss_scale");
    if (options.loss_scale != 1 && detail::is_plainly_clipped(slot.parameter)) {
      fail(name_,
           "the gradients were clipped while they were still scaled: use the GradScaler's own "
           "clip_grad_norm_ or clip_grad_value_, or max_grad_norm");
    }
  }

  StepResult result;
  double factor = 1.0 / options.loss_scale;
  if (options.max_grad_norm || options.skip_non_finite) {
    const float norm = detail::total_norm(parameters(), 2, factor).item();
    result = {options.skip_non_finite && !std::isfinite(norm), norm};
    if (result.skipped) return result;
    if (options.max_grad_norm) factor *= std::min(*options.max_grad_norm / (norm + 1e-6), 1.0);
  }
  detail::ParameterBatch batch;
  for (Slot& slot : slots_) step(slot, factor, batch);
  batch.finish();
  for (Slot& slot : slots_) slot.applied.reset();
  return result;
}

void Optimizer::step(Slot& slot, double gradient_factor, detail::ParameterBatch& batch) const {
  const nn::Parameter& parameter = slot.parameter;
  const Tensor gradient = detail::gradient_if_any(parameter);
  if (!gradient.defined() || slot.applied.lock() == detail::buffer_of(gradient)) return;

  Update update{slot.group,
                slot.steps + 1,
                flattened(gradient).float32() * gradient_factor,
                slot.weight(),
                {},
                slot.moments.empty(),
                parameter.shape()};
  for (std::size_t i = 0; uses_moments(slot.group) && i < moment_names_.size(); ++i) {
    update.moments.emplace_back(slot.state(slot.moments.empty() ? Tensor() : slot.moments[i]));
  }
  const std::size_t moments = update.moments.size();
  advance(update);
  const auto fits = [&](const Lazy<Tensor>& x) {
    return x.numel() == parameter.numel() && x.dtype() == float32;
  };
  if (!fits(update.weight) || update.moments.size() != moments ||
      !std::ranges::all_of(update.moments, fits))
    fail(name_, "advance must leave the weight and ", moments, " moments, each of ",
         parameter.numel(), " float32 elements");

  const bool narrow = parameter.dtype() != float32;
  std::vector<Lazy<Tensor>> wanted = std::move(update.moments);
  if (narrow) wanted.push_back(update.weight);
  wanted.emplace_back(update.weight.to(parameter.dtype()));
  batch.add(wanted, [&slot, narrow, gradient, step = update.step](std::vector<Tensor> results) {
    const auto take_last = [&] {
      Tensor last = std::move(results.back());
      results.pop_back();
      return last;
    };
    slot.parameter.assign(with_shape(take_last(), slot.parameter.shape()));
    slot.master = narrow ? take_last() : Tensor();
    slot.moments = std::move(results);
    slot.steps = step;
    slot.applied = detail::buffer_of(gradient);
  });
}

void Optimizer::set_precision(DType dtype) {
  if (!is_floating(dtype))
    fail("set_precision", "the dtype must be floating-point, but is ", dtype);
  for (Slot& slot : slots_) {
    const nn::Parameter& parameter = slot.parameter;
    if (parameter.dtype() == dtype) continue;
    const Tensor precise = slot.weight();
    const Lazy<Tensor> rounded = with_shape(precise.to(dtype), parameter.shape());
    parameter.convert({dtype, parameter.device()});
    parameter.initialize(rounded);  // Unlike `assign`, this cannot run out of memory.
    slot.master = dtype == float32 ? Tensor() : precise;
  }
}

nn::StateDict Optimizer::state_dict() const {
  nn::StateDict state;
  for (std::size_t group = 0; group < groups_.size(); ++group) {
    const std::string prefix = str("param_groups.", group, '.');
    for (const Setting& setting : groups_[group].settings)
      state[prefix + setting.name] = detail::scalar_entry(*setting.value);
    for (const Flag& flag : groups_[group].flags)
      state[prefix + flag.name] = detail::scalar_entry(*flag.value);
  }
  for (std::size_t index = 0; index < slots_.size(); ++index) {
    const Slot& slot = slots_[index];
    const std::string prefix = str("state.", index, '.');
    const Shape shape = slot.parameter.shape();
    state[prefix + "step"] = detail::scalar_entry(slot.steps);
    for (std::size_t i = 0; i < slot.moments.size(); ++i) {
      state[prefix + moment_names_[i]] = with_shape(slot.moments[i], shape);
    }
    if (slot.master.defined()) state[prefix + "master"] = with_shape(slot.master, shape);
  }
  return state;
}

void Optimizer::load_state_dict(const nn::StateDict& state) {
  detail::StateReader reader(name_, state);
  std::vector<std::pair<const Setting*, float>> numbers;
  std::vector<std::pair<bool*, bool>> flags;
  for (std::size_t group = 0; group < groups_.size(); ++group) {
    const std::string prefix = str("param_groups.", group, '.');
    for (const Setting& setting : groups_[group].settings) {
      numbers.emplace_back(&setting, reader.real(prefix + setting.name));
      check(setting, numbers.back().second);
    }
    for (const auto& [name, flag] : groups_[group].flags) {
      if (reader.has(prefix + name)) flags.emplace_back(flag, reader.flag(prefix + name));
    }
  }
  std::vector<Slot> slots;
  for (const Slot& old : slots_) {
    const std::string prefix = str("state.", slots.size(), '.');
    const auto has = [&](const char* name) { return reader.has(prefix + name); };
    const auto take = [&](const char* name) {
      return reader.take(prefix + name, old.parameter.shape(), float32, old.parameter.device());
    };
    Slot slot{old.parameter, old.group, reader.count(prefix + "step")};
    if (std::ranges::any_of(moment_names_, has)) {
      for (const char* name : moment_names_) slot.moments.push_back(take(name));
    }
    if (has("master")) slot.master = take("master");
    slots.push_back(std::move(slot));
  }
  reader.finish();
  for (const auto& [setting, value] : numbers) *setting->value = value;
  for (const auto& [flag, value] : flags) *flag = value;
  slots_ = std::move(slots);
}

}  // namespace espalier::optim
