// A submanifold convolution's table.
#pragma once

#include <string_view>

#include "coords/survey.hpp"
#include "espalier/core/shape.hpp"
#include "ir/relation.hpp"

namespace espalier::detail {

/// Refuses a kernel or a dilation that has no table.
void check_kernel(std::string_view op, Int3 kernel, Int3 dilation);

/// A GPU's tile skips a tap only if none of its rows has it, so rows with like taps go together.
/// `sources` is [taps, rows], and `order` gives the result row at each of its positions; if it is
/// null, positions are rows.
ir::Tables ordered_by_mask(const Buffer& sources, const BufferPtr& order, i64 rows, Int3 kernel);

/// `entries` are sorted.
ir::Tables find_neighbors(const Buffer& entries, i64 rows, const Bounds& hull, Int3 kernel,
                          Int3 dilation);

}  // namespace espalier::detail
