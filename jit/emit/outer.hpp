// The kernel of a weight's gradient.
#pragma once

#include "emit/parts.hpp"

namespace espalier::detail {

Parts outer_parts(KernelContext& kernel, const Outer& node);

}  // namespace espalier::detail
