// The text and the arguments of an attention kernel.
#pragma once

#include "codegen/parts.hpp"

namespace espalier::detail::codegen {

Parts attention_parts(KernelContext& kernel, const Attend& node);

/// Word `index` of the node's `kernels::Sequences`.
u64 sequences_argument(const Attend& node, int index);

}  // namespace espalier::detail::codegen
