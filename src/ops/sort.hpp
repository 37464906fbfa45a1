// The order of a tensor's elements along its lines.
#pragma once

#include "ops/lines.hpp"

namespace espalier::detail {

/// The int32 element of `x` that goes to each place. If `kept` is not 0, only the first so many of
/// each line are listed.
Value sorted_sources(std::string_view op, const Value& x, const TensorLines& lines, bool descending,
                     i64 kept = 0);

}  // namespace espalier::detail
