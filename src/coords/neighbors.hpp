// The neighbour table of a submanifold convolution.
#pragma once

#include <string_view>

#include "coords/survey.hpp"
#include "espalier/core/shape.hpp"
#include "ir/relation.hpp"

namespace espalier::detail {

/// Throws unless the kernel size and the dilation are positive and within the limits.
void check_kernel(std::string_view op, Int3 kernel, Int3 dilation);

/// Reorders a table so that rows with similar masks of present taps are adjacent. A GPU tile can
/// skip a tap only if none of its rows has it. `sources` is [taps, rows], on a GPU, and its
/// position p is row p.
ir::Tables ordered_by_mask(const Buffer& sources, i64 rows, Int3 kernel);

/// Builds the [taps, rows] table, with -1 for a missing neighbour. It is for the CPU, and `entries`
/// must be sorted.
ir::Tables find_neighbors(const Buffer& entries, i64 rows, const Bounds& hull, Int3 kernel,
                          Int3 dilation);

/// The same on a GPU, from the `hash_table_of` the coordinates.
ir::Tables look_up_neighbors(const Buffer& coords, const Buffer& table, i64 rows, Int3 kernel,
                             Int3 dilation);

}  // namespace espalier::detail
