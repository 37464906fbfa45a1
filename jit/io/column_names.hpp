// What people call x, y and z at the head of a table.
#pragma once

#include <optional>
#include <string_view>

#include "io/fields.hpp"
#include "io/point_table.hpp"

namespace espalier::detail {

bool is_axis_name(std::string_view name);

/// Nothing unless each axis has one name that is plainer than any other for it.
std::optional<PositionColumns> find_position(const Fields& names);

}  // namespace espalier::detail
