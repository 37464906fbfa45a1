// Dynamic loss scaling, which keeps float16 gradients from rounding to zero.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "espalier/optim/optimizer.hpp"

namespace espalier::optim {

/// The options of `GradScaler`.
struct GradScalerOptions {
  /// The initial scale of the loss.
  float init_scale = 65536;
  /// The factor by which the scale grows.
  float growth_factor = 2;
  /// The factor by which the scale shrinks after an overflow.
  float backoff_factor = 0.5f;
  /// The scale grows after this many consecutive steps without an overflow.
  std::int64_t growth_interval = 2000;
  /// If false the scale stays 1 and no step is skipped, so that one loop serves every precision.
  bool enabled = true;
};

/// Scales the loss, and skips the steps in which a gradient overflows:
///
///     scaler.scale(loss).backward();
///     scaler.step(optimizer);
///     scaler.update();
class GradScaler {
 public:
  explicit GradScaler(const GradScalerOptions& options = {});

  /// Returns `loss` times the current scale, in float32.
  Lazy<Tensor> scale(const Lazy<Tensor>& loss) const;
  /// `clip_grad_norm_` and `clip_grad_value_` clip scaled gradients as the free functions clip
  /// unscaled ones. The limits and the returned norm are unscaled values. Each `grad()` stays
  /// scaled, and one that has overflowed still makes `step` skip.
  Tensor clip_grad_norm_(const std::vector<nn::Parameter>& params, float max_norm,
                         float norm_type = 2) const;
  void clip_grad_value_(const std::vector<nn::Parameter>& params, float clip_value) const;
  /// Steps the optimiser with the gradients unscaled, and then clipped if `options` asks for it.
  /// The step is skipped if a gradient has overflowed.
  StepResult step(Optimizer& optimizer, StepOptions options = {});
  /// Adjusts the scale. Call it once per iteration, after every optimiser has stepped.
  void update();
  /// Returns the current scale.
  float get_scale() const { return scale_; }

  /// `state_dict` and `load_state_dict` save and restore the scaler, so that a run can resume.
  nn::StateDict state_dict() const;
  void load_state_dict(const nn::StateDict& state);

 private:
  GradScalerOptions options_;
  float scale_;
  std::int64_t growth_tracker_ = 0;
  /// Whether a step since the last update was skipped; empty if there has been none.
  std::optional<bool> overflowed_;
};

}  // namespace espalier::optim
