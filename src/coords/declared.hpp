// Checks coordinates against what the user declared about them: the grid, the items and the layout.
#pragma once

#include <string_view>
#include <vector>

#include "coords/survey.hpp"
#include "espalier/coords/types.hpp"

namespace espalier::detail {

/// Throws if the coordinates contradict `declared`. Appends any declared empty items to `offsets`.
void apply_declared(std::string_view op, const Declared& declared, const Bounds& bounds,
                    std::vector<i64>& offsets);

}  // namespace espalier::detail
