// Lowering slices, permutations, repeats and padding to a Gather.
#pragma once

#include <vector>

#include "ops/lowering.hpp"

namespace espalier::detail {

/// One axis of a view. It reads the source's `axis` at `start` + index · `dim.stride`.
struct ViewAxis {
  int axis;
  ir::Dim dim;
  i64 start = 0;
};

using View = std::vector<ViewAxis>;

/// Returns the identity view of `shape`.
View whole_view(const Shape& shape);

/// Returns the Gather that reads `x` through `view`. Neither `x` nor the view may be empty.
Value lower_view(Value x, const Type& type, const View& view, std::string_view label);

}  // namespace espalier::detail
