// The lines of a tensor along an axis, as the tasks that sort and scan see them.
#pragma once

#include <optional>

#include "kernels/order/lines.hpp"
#include "ops/rule.hpp"

namespace espalier::detail {

/// The tasks number a tensor's elements with int32.
inline void check_element_count(std::string_view op, const Shape& shape) {
  if (shape.numel() > kMaxRows)
    fail(op, shape, " has more than the limit of ", kMaxRows, " elements");
}

struct TensorLines {
  /// Along `dim`, or along each item's rows without one.
  TensorLines(std::string_view op, const Type& x, std::optional<int> dim)
      : axis(dim ? axis_within_rows(op, x, *dim) : 0),
        size(x.shape.numel()),
        length(x.shape[axis]),
        inner(x.shape.slice(axis + 1).numel()),
        items(dim ? nullptr : x.coord_set->layout().shared_from_this()) {
    check_element_count(op, x.shape);
  }

  kernels::Lines for_task() const {
    return {items ? items->starts()->as<int>() : nullptr, items ? items->items_of_rows() : nullptr,
            length, inner};
  }

  int axis;
  i64 size, length, inner;
  LayoutPtr items;
};

inline kernels::Elements elements_in(const Buffer& buffer, DType dtype) {
  return {buffer.data, static_cast<kernels::Stored>(dtype)};
}

}  // namespace espalier::detail
