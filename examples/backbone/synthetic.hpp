// Stand-ins for a scan and for trained weights. They are the same on every run.
#pragma once

#include "backbone.hpp"

namespace second {

/// [points, 4] as (x, y, z, intensity): what a LiDAR on a car sees of a street between two walls.
es::Tensor street_scan();

/// Random weights for points of that many columns, laid out as spconv 2 would save them.
es::Safetensors seeded_checkpoint(std::int64_t columns, es::Device device);

}  // namespace second
