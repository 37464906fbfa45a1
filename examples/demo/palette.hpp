// From features to colours.
#pragma once

#include "parameters.hpp"

namespace demo {

/// A linear RGB colour for each row of [rows, kChannels], from its three principal components.
std::vector<Vec3> colors_of(const Floats& features);

}  // namespace demo
