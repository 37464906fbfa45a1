// Rows that lie scattered among cells, seen as a plane of cells for each channel.
#pragma once

#include "ops/lower_view.hpp"

namespace espalier::detail {

/// What `view` sees of `x`, if `x` is such rows and the view only reorders axes, so that the
/// channels come before some of the cells. Otherwise null.
Value lower_planes(const Value& x, const Type& type, const View& view, std::string_view label);

}  // namespace espalier::detail
