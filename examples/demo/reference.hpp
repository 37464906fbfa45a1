// The network again, in plain loops that share no code with Espalier.
#pragma once

#include "parameters.hpp"

namespace demo {

/// [voxels, kChannels]. The voxels must be sorted.
Floats plain_loops(const std::vector<Voxel>& voxels, const Floats& input,
                   const Parameters& parameters);

/// The largest of |got - want| / (1 + |want|); infinite if a value is NaN or the sizes differ.
double largest_error(const Floats& got, const Floats& want);

}  // namespace demo
