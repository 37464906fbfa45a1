// A fast path for permuting a densified sparse tensor so that its channels are not last. The result
// has a plane of grid cells for each channel.
#pragma once

#include "ops/lower_view.hpp"

namespace espalier::detail {

/// Lowers `view` of `x`, if `x` scatters rows into grid cells, and the view is a permutation that
/// moves the channels before some of the cells' axes. Otherwise it returns null.
Value lower_planes(const Value& x, const Type& type, const View& view, std::string_view label);

}  // namespace espalier::detail
