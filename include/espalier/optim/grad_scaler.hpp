// Dynamic loss scaling, which keeps float16 gradients from rounding to zero.
#pragma once

#include <cstdint>
#include <optional>

#include "espalier/optim/optimizer.hpp"

namespace espalier::optim {

struct GradScalerOptions {
  float init_scale = 65536;
  float growth_factor = 2;
  float backoff_factor = 0.5f;
  /// The scale grows after so many steps in a row that were not skipped.
  std::int64_t growth_interval = 2000;
  /// If false the scale stays 1 and no step is skipped, so that one loop serves every precision.
  bool enabled = true;
};

///     scaler.scale(loss).backward();
///     scaler.step(optimizer);
///     scaler.update();
class GradScaler {
 public:
  explicit GradScaler(const GradScalerOptions& options = {});

  /// In float32.
  Lazy<Tensor> scale(const Lazy<Tensor>& loss) const;
  /// Steps with the gradients unscaled, and then clipped if so asked, unless one has overflowed.
  StepResult step(Optimizer& optimizer, StepOptions options = {});
  /// Adjusts the scale, once every optimiser has stepped.
  void update();
  float get_scale() const { return scale_; }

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
