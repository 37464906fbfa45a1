// Clipping gradients. Parameters that have none are passed over. Gradients that a `GradScaler` has
// scaled are refused: the scaler's members of the same names clip those.
#pragma once

#include <vector>

#include "espalier/nn/parameter.hpp"

namespace espalier::optim {

/// The float32 norm of all the gradients as one vector. `norm_type` may be infinite.
Tensor grad_norm(const std::vector<nn::Parameter>& params, float norm_type = 2);

/// Scales the gradients so that their norm is at most `max_norm`, and returns what it was. It does
/// not wait for the device.
Tensor clip_grad_norm_(const std::vector<nn::Parameter>& params, float max_norm,
                       float norm_type = 2);

/// Clamps each element to ±`clip_value`.
void clip_grad_value_(const std::vector<nn::Parameter>& params, float clip_value);

}  // namespace espalier::optim
