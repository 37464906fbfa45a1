// Recognising the x, y and z columns of a table by their names.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "io/fields.hpp"
#include "io/point_table.hpp"

namespace espalier::detail {

/// The advice that ends each error that the option `.position` would resolve.
inline constexpr const char* kGivePosition = "name the three columns with the option .position";

/// Finds the columns of x, y and z. Returns nothing unless each axis has a single best match.
std::optional<PositionColumns> find_position(const Fields& names);

/// Returns the axis order of the first three names if they differ only in a word x, y or z, as
/// "lidar_x" and "lidar_y" do, and no other name has such a word.
std::optional<PositionColumns> find_axis_order(const Fields& names);

/// Whether the names only number the columns, as "V1", "V2" and "V3" do.
bool are_placeholders(const Fields& names);

/// Refuses a position in angles, or whose axes have different units.
void check_units(const InputFile& file, const Fields& names, PositionColumns position);

[[noreturn]] void refuse_angles(const InputFile& file, std::string_view x, std::string_view y,
                                std::string_view z);

/// The columns that the option `.position` names, or the first three if it is empty.
PositionColumns given_position(const InputFile& file, const Fields& names,
                               std::span<const std::string> wanted);

}  // namespace espalier::detail
