#include "espalier/optim/clip.hpp"

#include <algorithm>
#include <cmath>

#include "espalier/ops/arithmetic.hpp"
#include "espalier/ops/compare.hpp"
#include "espalier/ops/math.hpp"
#include "espalier/ops/reduce.hpp"
#include "optim/parts.hpp"

namespace espalier {

Tensor detail::total_norm(const std::vector<nn::Parameter>& params, float norm_type,
                          double factor) {
  // Viewing every gradient as rows of one width lets them use the same vectorised kernels. A
  // gradient whose size does not divide is seldom large.
  constexpr i64 kLanes = 32;
  if (!(norm_type > 0)) fail("grad_norm", "norm_type must be positive, but is ", norm_type);
  const bool largest = std::isinf(norm_type);
  Lazy<Tensor> total = zeros({}, params.empty() ? Device() : params.front().device());
  const auto add_to_total = [&](const std::vector<Tensor>& results) {
    const Tensor& part = results.front();
    if (total.device() != part.device()) total = Tensor(total).to(part.device());
    total = largest ? Lazy(maximum(total, part)) : Lazy(total + part);
  };
  ParameterBatch batch;
  for (const nn::Parameter& parameter : params) {
    const Tensor gradient = gradient_if_any(parameter);
    if (!gradient.defined()) continue;
    const i64 width = gradient.numel() % kLanes == 0 ? kLanes : 1;
    const Lazy<Tensor> x =
        with_shape(gradient, {gradient.numel() / width, width}).float32() * factor;
    const Lazy<Tensor> part = largest          ? Lazy(max(abs(x)))
                              : norm_type == 2 ? Lazy(sum(square(x)))
                                               : Lazy(sum(pow(abs(x), norm_type)));
    batch.add({part}, add_to_total);
  }
  batch.finish();
  if (largest) return total;
  return norm_type == 2 ? Tensor(sqrt(total)) : Tensor(pow(total, 1 / norm_type));
}

namespace {

/// Replaces each gradient by `change(gradient)`, which receives it flattened and in float32.
template <class Change>
void change_gradients(const std::vector<nn::Parameter>& params, const Change& change) {
  detail::ParameterBatch batch;
  for (const nn::Parameter& parameter : params) {
    const Tensor gradient = detail::gradient_if_any(parameter);
    if (!gradient.defined()) continue;
    batch.add({change(Lazy(detail::flattened(gradient).float32())).to(gradient.dtype())},
              [&parameter](const std::vector<Tensor>& changed) {
                detail::change_gradient(parameter, changed.front());
              });
  }
  batch.finish();
}

// The scale is known, but dividing it out here would be unsafe: a program that has already
// multiplied its limit by the scale would silently stop clipping.
void refuse_scaled(std::string_view op, const std::vector<nn::Parameter>& params) {
  if (std::ranges::none_of(params, detail::has_scaled_gradient)) return;
  detail::fail(op, "the gradients are scaled by a GradScaler: call the scaler's own ", op,
               ", with the limit at its true level");
}

}  // namespace

Tensor detail::clip_by_norm(const std::vector<nn::Parameter>& params, float max_norm,
                            float norm_type, float scale) {
  if (!(max_norm >= 0)) fail("clip_grad_norm_", "max_norm must not be negative, but is ", max_norm);
  Tensor norm = total_norm(params, norm_type, 1.0 / scale);
  const Tensor factor = minimum(max_norm / (norm + 1e-6f), 1.f);
  change_gradients(params, [&](const Lazy<Tensor>& x) { return x * factor.to(x.device()); });
  return norm;
}

void detail::clip_by_value(const std::vector<nn::Parameter>& params, float clip_value, float scale,
                           bool keep_overflows) {
  if (!(clip_value >= 0))
    fail("clip_grad_value_", "clip_value must not be negative, but is ", clip_value);
  change_gradients(params, [&](const Lazy<Tensor>& x) {
    const Lazy<Tensor> clipped = clamp(x, -clip_value * scale, clip_value * scale);
    return keep_overflows ? Lazy<Tensor>(where(isfinite(x), clipped, x)) : clipped;
  });
}

namespace optim {

Tensor grad_norm(const std::vector<nn::Parameter>& params, float norm_type) {
  return detail::total_norm(params, norm_type, 1);
}

Tensor clip_grad_norm_(const std::vector<nn::Parameter>& params, float max_norm, float norm_type) {
  refuse_scaled("clip_grad_norm_", params);
  Tensor norm = detail::clip_by_norm(params, max_norm, norm_type, 1);
  std::ranges::for_each(params, detail::mark_plainly_clipped);
  return norm;
}

void clip_grad_value_(const std::vector<nn::Parameter>& params, float clip_value) {
  refuse_scaled("clip_grad_value_", params);
  detail::clip_by_value(params, clip_value, 1, false);
  std::ranges::for_each(params, detail::mark_plainly_clipped);
}

}  // namespace optim
}  // namespace espalier
