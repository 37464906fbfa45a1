// The text of a GPU kernel that does two linear layers.
#pragma once

#include "emit/parts.hpp"

namespace espalier::detail {

/// Whether the skeleton can do a fusion whose heavy step and one follower are both dense products.
bool suits_perceptron(const Program& program, const Fusion& fusion, const Target& target);

Parts perceptron_parts(KernelContext& kernel);

}  // namespace espalier::detail
