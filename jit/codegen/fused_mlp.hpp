// The text of a GPU kernel that does two linear layers.
#pragma once

#include "codegen/parts.hpp"

namespace espalier::detail::codegen {

/// Whether the skeleton can do a fusion whose anchor step and one follower are both dense products.
bool suits_fused_mlp(const Program& program, const Fusion& fusion, const Target& target);

Parts fused_mlp_parts(KernelContext& kernel);

}  // namespace espalier::detail::codegen
