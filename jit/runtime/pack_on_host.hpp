// Packing an ordinary weight on the CPU, at the speed of memory.
//
// A weight that its owner may change unseen, as PyTorch's are, is packed at every evaluation.
#pragma once

#include "kernels/pack.hpp"

namespace espalier::detail::runtime {

/// Does what `task` would, and returns true; or returns false if the weight is of a rarer kind.
bool pack_on_host(kernels::PackWeight task);

}  // namespace espalier::detail::runtime
