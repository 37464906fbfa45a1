#include "espalier/optim/grad_scaler.hpp"

#include <cmath>

#include "autograd/derivatives.hpp"
#include "espalier/ops/arithmetic.hpp"
#include "optim/parts.hpp"

namespace espalier::optim {
namespace {

constexpr const char* kScaler = "GradScaler";

/// Whether the scale is positive, and neither it nor its reciprocal is 0 or infinite.
bool is_usable_scale(float scale) { return scale > 0 && std::isnormal(scale); }

float usable_scale(float scale) {
  if (!is_usable_scale(scale))
    detail::fail(kScaler, "the scale must be positive and finite, but is ", scale);
  return scale;
}

const GradScalerOptions& checked_growth(const GradScalerOptions& options) {
  if (!(options.growth_factor > 1))
    detail::fail(kScaler, "growth_factor must be above 1, but is ", options.growth_factor);
  if (!(options.backoff_factor > 0 && options.backoff_factor < 1))
    detail::fail(kScaler, "backoff_factor must be between 0 and 1, but is ",
                 options.backoff_factor);
  if (options.growth_interval < 1)
    detail::fail(kScaler, "growth_interval must be positive, but is ", options.growth_interval);
  return options;
}

}  // namespace

GradScaler::GradScaler(const GradScalerOptions& options)
    : options_(checked_growth(options)),
      scale_(options.enabled ? usable_scale(options.init_scale) : 1) {}

Lazy<Tensor> GradScaler::scale(const Lazy<Tensor>& loss) const {
  return detail::elementwise(detail::kScaleLoss, loss.float32(), scale_);
}

Tensor GradScaler::clip_grad_norm_(const std::vector<nn::Parameter>& params, float max_norm,
                                   float norm_type) const {
  return detail::clip_by_norm(params, max_norm, norm_type, scale_);
}

void GradScaler::clip_grad_value_(const std::vector<nn::Parameter>& params,
                                  float clip_value) const {
  detail::clip_by_value(params, clip_value, scale_, options_.enabled);
}

StepResult GradScaler::step(Optimizer& optimizer, StepOptions options) {
  options.skip_non_finite |= options_.enabled;
  options.loss_scale *= scale_;
  const StepResult result = optimizer.step(options);
  overflowed_ = overflowed_.value_or(false) || result.skipped;
  return result;
}

void GradScaler::update() {
  if (!options_.enabled) return;
  if (!overflowed_) detail::fail(kScaler, "update() must follow a step()");
  float next = scale_;
  if (*overflowed_) {
    next *= options_.backoff_factor;
    growth_tracker_ = 0;
  } else if (++growth_tracker_ >= options_.growth_interval) {
    next *= options_.growth_factor;
    growth_tracker_ = 0;
  }
  if (is_usable_scale(next)) scale_ = next;
  overflowed_.reset();
}

nn::StateDict GradScaler::state_dict() const {
  return {{"scale", detail::scalar_entry(scale_)},
          {"growth_tracker", detail::scalar_entry(growth_tracker_)},
          {"growth_factor", detail::scalar_entry(options_.growth_factor)},
          {"backoff_factor", detail::scalar_entry(options_.backoff_factor)},
          {"growth_interval", detail::scalar_entry(options_.growth_interval)}};
}

void GradScaler::load_state_dict(const nn::StateDict& state) {
  detail::StateReader reader(kScaler, state);
  const float saved = reader.real("scale");
  const std::int64_t tracker = reader.count("growth_tracker");
  GradScalerOptions options = options_;  // Options that the state lacks keep their values.
  if (reader.has("growth_factor")) options.growth_factor = reader.real("growth_factor");
  if (reader.has("backoff_factor")) options.backoff_factor = reader.real("backoff_factor");
  if (reader.has("growth_interval")) options.growth_interval = reader.count("growth_interval");
  reader.finish();
  checked_growth(options);
  if (options_.enabled) scale_ = usable_scale(saved);
  options_ = options;
  growth_tracker_ = tracker;
}

}  // namespace espalier::optim
