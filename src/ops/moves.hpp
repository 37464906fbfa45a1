// Calls that move elements, with their derivatives. None compiles a size in.
#pragma once

#include <vector>

#include "ops/lowering.hpp"

namespace espalier::detail {

/// Row r is row `sources`[r] of `x`, or zeros for -1. Unlike a relation, the int32 `sources` may be
/// lazy. `readers` says how often it may name one row.
Value take_listed(Value x, Value sources, i64 width, ir::Readers readers, std::string_view label);

/// The same for elements, where `sources` is [outer, `length`, `inner`], and no two lines along its
/// middle axis share a source. It must not be empty, nor hold -1. The gradient then needs no sort.
Value take_along_lines(Value x, Value sources, i64 length, i64 inner, std::string_view label);

/// The derivative of `take_listed`, in float32.
Value added_back(const Value& gradient, const Value& sources, i64 source_rows, i64 width,
                 ir::Readers readers);

/// Each part has `rows` rows, and the result has them side by side. All their rows are multiples of
/// `width`.
Value join_parts(std::vector<Value> parts, i64 rows, i64 width, Device device,
                 std::string_view label);

/// From [planes, `height`, `width`] to [planes, `width`, `height`]. If `x` follows elementwise from
/// transposes that this undoes, nothing is moved.
Value transpose_planes(const Value& x, i64 height, i64 width);

/// If `x`, which is [planes, `height`, `width`], follows elementwise from such transposes, returns
/// it as [planes, `width`, `height`]. Otherwise it returns null.
Value before_transposing(const Value& x, i64 height, i64 width);

/// From rows of `width` to [planes, `width`, `cells`]. `table`, [planes, `cells`], gives each
/// cell's row or -1, and names no row twice. It counts as a transpose for the two functions above.
Value scatter_to_planes(const Value& x, const BufferPtr& table, i64 planes, i64 width, i64 cells,
                        std::string_view label);

}  // namespace espalier::detail
