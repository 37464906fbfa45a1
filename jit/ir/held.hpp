// Nodes that outlive a statement, and the values that they remember.
//
// A node is *held* once a `Lazy` can reach it. If an evaluation stores a held node's value anyway,
// and some expression outside the statement can still read it, the node *remembers* the value
// (runtime/remember.hpp). Later programs list an Input in its place. Unless the node requires a
// gradient, it also lets go of its operands, so that a loop keeps no chain of old results.
//
// That is the only way in which a node ever changes, and any thread may do it. So the operands of a
// held node are read only under `held_mutex`, and a `Program` keeps its own references to them.
#pragma once

#include <shared_mutex>

#include "core/memo.hpp"
#include "espalier/core/value.hpp"

namespace espalier::detail::ir {

enum class Holding : std::uint8_t {
  fresh,     ///< Only the statement that is being built can reach it.
  held,      ///< It may come to remember its value.
  constant,  ///< It is held, but must stay as it is.
  released,  ///< It remembers its value, and has no operands.
};

class Remembered {
 public:
  virtual ~Remembered() = default;
  /// An Input with the value.
  virtual Value recall() const = 0;
};

inline Short<std::shared_mutex>& held_mutex() {
  return never_destroyed([] { return new Short<std::shared_mutex>; });
}

/// Marks a node, and all beneath it, as held.
void hold(const Node& root);

/// For passes: a node's operand, or null if it is a number or the node has let go of it.
Value operand_of(const Node& node, int index);

}  // namespace espalier::detail::ir
