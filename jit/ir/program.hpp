// A graph flattened into a list of steps in topological order.
#pragma once

#include <memory_resource>
#include <span>
#include <vector>

#include "ir/node.hpp"

namespace espalier::detail::ir {

/// A value to compute, with the shape [rows, width] in which the caller views it.
struct Request {
  const Node* node;
  i64 rows, width;
};

/// Makes the `index`th request of a program, with a unique negative row count so that it shares a
/// kernel with no other request. The program's key then does not depend on whether the requests'
/// sizes happen to be equal.
inline Request lone_request(const Node& node, std::size_t index) {
  return {&node, -1 - i64(index), 0};
}

/// An Input for each request, over the buffer that holds its result.
std::vector<Value> inputs_for(std::span<const Request> requests,
                              std::span<const BufferPtr> buffers);

struct Step {
  const Node* node;
  /// The operands' step numbers; -1 for a number.
  PerOperand<int> operands;
  /// The first step that uses the same relation; -1 if this one uses none.
  int relation;
};

struct Output {
  int step;
  /// The first output that has the same number of rows. Outputs with the same peer can share a
  /// kernel.
  int peer;
  i64 width;
};

/// The nodes that some requests need, operands first, with equal subtrees merged. Programs with
/// equal keys differ only in their arguments: row counts, pointers and scalars. The caller keeps
/// the requests' nodes alive.
class Program {
 public:
  /// Which nodes that remember their value are listed as an Input. A tape needs the others whole.
  enum class Recall : std::uint8_t { untracked, all };

  Program(std::span<const Request> requests, std::pmr::memory_resource* memory,
          Recall recall = Recall::untracked);

  const Node& node(int step) const { return *steps[step].node; }
  /// A hash for finding a cache entry. The caller must still compare the full key.
  u64 key_hash() const;

  std::pmr::vector<Step> steps;
  std::pmr::vector<Output> outputs;
  std::pmr::vector<u64> key;

  struct Held {
    const Node* node;
    int step;
  };
  /// The held nodes that it computes.
  std::pmr::vector<Held> held;
  /// A copy of each reference to a held node or from one, and the Inputs that were recalled.
  std::pmr::vector<Value> references;
};

}  // namespace espalier::detail::ir
