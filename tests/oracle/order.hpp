// Sorting and scanning along an axis, and searching among points.
#pragma once

#include "oracle/axes.hpp"

namespace oracle {

using LineFunction = std::function<Values(const Values&)>;

/// Replaces each line along `axis` with `function` of it, which has `length` entries.
Array along(const Array& x, int axis, const LineFunction& function, std::int64_t length = -1);
/// Likewise along the rows of each item.
Array along_items(const Array& x, const Sizes& lengths, const LineFunction& function);

/// These are stable, and count NaN as larger than every number.
LineFunction sorting_places(bool descending = false);
LineFunction sorting(bool descending = false);
Values running_sum(const Values& line);

/// Of [rows, 3] cells. The first axis has the highest bit of each three.
Array z_order(const Array& cells, int depth);

struct Nearest {
  Array indices, squared_distances;
};

/// Compares all pairs within each item.
Nearest nearest(const Array& queries, const Sizes& query_lengths, const Array& points,
                const Sizes& point_lengths, std::int64_t k, double radius);
Array farthest_points(const Array& points, const Sizes& lengths, std::int64_t count);

}  // namespace oracle
