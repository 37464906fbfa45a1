// What the quantising ops share.
#pragma once

#include "ops/checks.hpp"
#include "ops/lowering.hpp"
#include "passes/passes.hpp"

namespace espalier::detail {

/// A tensor seen as [outer, channels, inner].
struct AroundAxis {
  i64 outer, channels, inner;
};

AroundAxis around_axis(std::string_view op, const Type& x, int axis);

}  // namespace espalier::detail
