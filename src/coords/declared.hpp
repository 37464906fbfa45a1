// Holding coordinates to what is declared about them.
#pragma once

#include <string_view>
#include <vector>

#include "coords/survey.hpp"
#include "espalier/coords/types.hpp"

namespace espalier::detail {

/// Refuses what contradicts `declared`, and adds the empty items that it declares to `offsets`.
void apply_declared(std::string_view op, const Declared& declared, const Bounds& bounds,
                    std::vector<i64>& offsets);

}  // namespace espalier::detail
