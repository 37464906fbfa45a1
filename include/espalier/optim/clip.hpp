// Gradient clipping. Parameters without a gradient are skipped. These functions refuse gradients
// that a `GradScaler` has scaled: use the scaler's members of the same names for those.
#pragma once

#include <vector>

#include "espalier/nn/parameter.hpp"

namespace espalier::optim {

/// Returns the float32 norm of all the gradients, taken as one vector. `norm_type` may be infinite.
Tensor grad_norm(const std::vector<nn::Parameter>& params, float norm_type = 2);

/// Scales the gradients so that their norm is at most `max_norm`, and returns the norm before
/// clipping. It does not wait for the device.
Tensor clip_grad_norm_(const std::vector<nn::Parameter>& params, float max_norm,
                       float norm_type = 2);

/// Clamps each element of each gradient to ±`clip_value`.
void clip_grad_value_(const std::vector<nn::Parameter>& params, float clip_value);

}  // namespace espalier::optim
