// The base class of the optimisers.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include "espalier/nn/reflection.hpp"

namespace espalier::detail {
class ParameterBatch;
}

namespace espalier::optim {

/// How a step adjusts the gradients before it uses them. No `grad()` is changed.
struct StepOptions {
  /// Clips as `clip_grad_norm_` does, but inside the update kernels instead of in an extra pass.
  std::optional<float> max_grad_norm = {};
  /// Whether to skip the step if the norm of the gradients is infinite or NaN.
  bool skip_non_finite = false;
  /// The factor that the loss was multiplied by. The gradients are divided by it first, in float32.
  float loss_scale = 1;
};

/// What a step reports.
struct StepResult {
  /// Whether the step was skipped because a gradient was not finite.
  bool skipped = false;
  /// The norm of the gradients before clipping. Measuring it waits for the device, so it is present
  /// only with `max_grad_norm` or `skip_non_finite`.
  std::optional<float> grad_norm = {};
};

/// The base of `SGD`, `AdamW` and your own optimisers. A step runs one kernel for each parameter
/// that has a gradient. The state is float32. For a half-precision parameter it includes a float32
/// master copy, so that small updates are not lost to rounding.
class Optimizer {
 public:
  Optimizer(const Optimizer&) = delete;
  Optimizer& operator=(const Optimizer&) = delete;
  virtual ~Optimizer();

  /// Updates the parameters. If memory runs out, each parameter is either fully updated or
  /// unchanged, and calling `step` again with the same gradients updates the rest.
  StepResult step(const StepOptions& options = {});
  /// Makes each parameter's `grad()` undefined.
  void zero_grad() const;

  /// Returns the parameters of all groups.
  std::vector<nn::Parameter> parameters() const;
  /// Returns the number of parameter groups.
  std::size_t num_param_groups() const { return groups_.size(); }
  /// `lr` returns the learning rate of a group, and `set_lr` sets it. Both throw if there is no
  /// such group.
  float lr(std::size_t group = 0) const;
  void set_lr(float value, std::size_t group);
  /// Sets the learning rate of every group.
  void set_lr(float value);

  /// Casts the parameters, but not their module's buffers. Casting to a half type keeps the current
  /// values as the master copies, and casting back to float32 restores the parameters from those.
  void set_precision(DType dtype);

  /// Returns each group's options and each parameter's state, named by their indices.
  nn::StateDict state_dict() const;
  /// Restores a state. If any entry is missing, extra or of the wrong shape, the error lists it and
  /// nothing is changed.
  void load_state_dict(const nn::StateDict& state);

 protected:
  /// For subclasses: the `name` of a numeric option of a group, and a pointer to its `value`, which
  /// must lie from 0 up to but not including `limit`.
  struct Setting {
    const char* name;
    float* value;
    float limit;
  };

  /// For subclasses: the `name` of a boolean option of a group, and a pointer to its `value`.
  /// Loading a state that lacks it leaves it unchanged.
  struct Flag {
    const char* name;
    bool* value;
  };

  /// For subclasses: the `settings` and `flags` of one parameter group.
  struct Group {
    /// The first setting is the learning rate.
    std::vector<Setting> settings;
    std::vector<Flag> flags = {};
  };

  /// For subclasses: the inputs and outputs of one parameter's update, as flat float32 values.
  struct Update {
    /// The index of the parameter's group.
    std::size_t group;
    /// The number of this step, counted from 1.
    std::int64_t step;
    /// The gradient, and the value of the parameter.
    Lazy<Tensor> gradient, weight;
    /// New moments are zeros. `advance` replaces the moments and `weight` by their next values.
    std::vector<Lazy<Tensor>> moments;
    /// Whether the moments have just been created as zeros.
    bool moments_are_new;
    /// The parameter's own shape.
    Shape shape;
  };

  /// Each parameter has a moment, which is a state of its size, for each of `moment_names`.
  Optimizer(const char* name, std::vector<const char*> moment_names);

  /// Adds a parameter group. A subclass calls this for its parameters, and overrides
  /// `void advance(Update&) const`. The options that `group` points to must live as long as the
  /// optimiser.
  void add_group(const std::vector<nn::Parameter>& params, Group group);
  /// Returns `group`, or throws if there is no such group.
  std::size_t checked(std::size_t group) const;

 private:
  struct Slot;

  virtual bool uses_moments(std::size_t /*group*/) const { return true; }
  virtual void advance(Update& update) const = 0;

  void check(const Setting& setting, float value) const;
  void step(Slot& slot, double gradient_factor, detail::ParameterBatch& batch) const;

  const char* name_;
  std::vector<const char*> moment_names_;
  std::vector<Group> groups_;
  std::vector<Slot> slots_;
};

}  // namespace espalier::optim
