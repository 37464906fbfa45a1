// Softmax over any partition of a value into slices, such as an axis or the rows of each item.
#pragma once

#include <functional>
#include <string_view>

#include "espalier/core/options.hpp"
#include "ir/node.hpp"

namespace espalier::detail {

struct Slices {
  /// Reduces each slice to one value.
  std::function<Value(const Value&, Reduction)> fold;
  /// Broadcasts each slice's value back to the slice's elements.
  std::function<Value(const Value&)> spread;
};

Value lower_softmax(std::string_view op, const Value& x, DType dtype, const Slices& slices,
                    bool logarithm);

}  // namespace espalier::detail
