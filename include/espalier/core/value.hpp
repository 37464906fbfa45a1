// Opaque handles to IR nodes, which public headers pass along without including the IR.
#pragma once

#include <cstdint>
#include <memory>
#include <utility>

namespace espalier::detail {

namespace ir {
struct Node;
}
using Value = std::shared_ptr<const ir::Node>;

/// A number in an expression. It is passed to the kernel as an argument, never compiled in.
struct Scalar {
  double real = 0;
  std::int64_t integer = 0;  ///< The exact value, if the number came from an integer type.
};

/// An operand of an elementwise op: a value, or else a number.
struct Source {
  Source() = default;
  Source(Value node, Scalar number = {}) : value(std::move(node)), scalar(number) {}
  Source(double real) : scalar{real, static_cast<std::int64_t>(real)} {}

  Value value;
  Scalar scalar;
};

}  // namespace espalier::detail
