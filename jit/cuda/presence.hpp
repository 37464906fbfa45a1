// Whether this machine has a GPU, usable or not.
#pragma once

namespace espalier::detail::cuda {

/// False if the user has hidden every GPU with `CUDA_VISIBLE_DEVICES`.
bool machine_has_gpu();

}  // namespace espalier::detail::cuda
