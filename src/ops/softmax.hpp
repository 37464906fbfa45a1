// Softmax over slices of any form.
#pragma once

#include <functional>
#include <string_view>

#include "espalier/core/options.hpp"
#include "ir/node.hpp"

namespace espalier::detail {

struct Slices {
  /// A result for each slice.
  std::function<Value(const Value&, Reduction)> fold;
  /// Those results, back at each of their slices' elements.
  std::function<Value(const Value&)> spread;
};

Value lower_softmax(std::string_view op, const Value& x, DType dtype, const Slices& slices,
                    bool logarithm);

}  // namespace espalier::detail
