// The time of each launch, and the least work that it must do.
#pragma once

#include <string>

#include "timing.hpp"

namespace bench {

/// A JSON list with an object for each launch of one run: its `kernel`, its median `ms`, the
/// `bytes` of its operands and results, its useful `flops`, and whether those are on `half` types.
/// The kernels that build maps have neither bytes nor flops.
std::string launches_as_json(Rotation& rotation, int turns);

}  // namespace bench
