// What all optimisers share.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include "espalier/nn/reflection.hpp"

namespace espalier::optim {

/// What happens to the gradients on their way into the update. No `grad()` is changed.
struct StepOptions {
  /// Clips as `clip_grad_norm_` does, but without a pass of its own over the gradients.
  std::optional<float> max_grad_norm = {};
  /// Whether a step whose gradients' norm is infinite or NaN changes nothing.
  bool skip_non_finite = false;
  /// What the loss was multiplied by. The gradients are divided by it first, in float32.
  float loss_scale = 1;
};

struct StepResult {
  bool skipped = false;
  /// Before clipping. It is measured, and the device waited for, only to clip or to skip.
  std::optional<float> grad_norm = {};
};

/// Updates each parameter that has a gradient, in one kernel. Its state is float32, and for a
/// parameter of a half type that includes a master copy, to which small updates are not lost.
class Optimizer {
 public:
  Optimizer(const Optimizer&) = delete;
  Optimizer& operator=(const Optimizer&) = delete;
  virtual ~Optimizer();

  /// If memory runs out, each parameter has had its whole update or none of it, and another call
  /// with the same gradients does the rest.
  StepResult step(const StepOptions& options = {});
  /// Makes each `grad()` undefined.
  void zero_grad() const;

  std::vector<nn::Parameter> parameters() const;
  std::size_t num_param_groups() const { return groups_.size(); }
  float lr(std::size_t group = 0) const;
  void set_lr(float value, std::size_t group);
  /// Of every group.
  void set_lr(float value);

  /// Casts the parameters, but not their module's buffers. Going to a half type keeps the present
  /// values as the master copies, and coming back to float32 gives those to the parameters.
  void set_precision(DType dtype);

  /// Each group's options, and each parameter's state, by their places.
  nn::StateDict state_dict() const;
  /// If anything is missing, extra or misshapen, the error lists it and nothing is changed.
  void load_state_dict(const nn::StateDict& state);

 private:
  // The way to derive one is not settled enough to be kept for ever.
  friend class AdamW;
  friend class SGD;

  /// A number among a group's options, which must be from 0 to below `limit`.
  struct Setting {
    const char* name;
    float* value;
    float limit;
  };

  /// A switch among a group's options. A state that lacks it leaves it as it is.
  struct Flag {
    const char* name;
    bool* value;
  };

  struct Group {
    /// The first is the learning rate.
    std::vector<Setting> settings;
    std::vector<Flag> flags = {};
  };

  struct Slot;

  /// One parameter's step, over flat float32 values.
  struct Update {
    std::size_t group;
    /// From 1.
    std::int64_t step;
    Lazy<Tensor> gradient, weight;
    /// Each is zeros if it is new. They and `weight` are to be replaced by their next values.
    std::vector<Lazy<Tensor>> moments;
    bool moments_are_new;
  };

  Optimizer(const char* name, std::vector<const char*> moment_names);

  void add_group(const std::vector<nn::Parameter>& params, Group group);
  /// Gives `group` back.
  std::size_t checked(std::size_t group) const;

  virtual bool uses_moments(std::size_t group) const = 0;
  virtual void advance(Update& update) const = 0;

  void check(const Setting& setting, float value) const;
  void step(Slot& slot, double gradient_factor) const;

  const char* name_;
  std::vector<const char*> moment_names_;
  std::vector<Group> groups_;
  std::vector<Slot> slots_;
};

}  // namespace espalier::optim
