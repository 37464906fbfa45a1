// A graph laid out as a list.
#pragma once

#include <memory_resource>
#include <span>
#include <vector>

#include "ir/node.hpp"

namespace espalier::detail::ir {

/// A value that is asked for, and the rows that its owner sees in it.
struct Request {
  const Node* node;
  i64 rows, width;
};

/// The `index`th request of a program, which shares a kernel with none of the others. So the
/// program's key does not depend on whether their sizes happen to be equal.
inline Request lone_request(const Node& node, std::size_t index) {
  return {&node, -1 - i64(index), 0};
}

/// An Input for each request, over the buffer that holds its result.
std::vector<Value> inputs_for(std::span<const Request> requests,
                              std::span<const BufferPtr> buffers);

struct Step {
  const Node* node;
  /// Earlier steps; -1 for a scalar or no operand.
  std::array<int, kMaxOperands> operands;
  /// The first step that uses the same relation; -1 if this one uses none.
  int relation;
};

struct Output {
  int step;
  /// The first output with as many rows. Peers can share a kernel.
  int peer;
  i64 width;
};

/// The nodes that some requests need, operands first, with equal subtrees merged. Programs with
/// equal keys differ only in their arguments: row counts, pointers and scalars. The requests keep
/// the nodes alive.
class Program {
 public:
  Program(std::span<const Request> requests, std::pmr::memory_resource* memory);

  const Node& node(int step) const { return *steps[step].node; }
  /// For finding a cache's entry, whose key must then be compared.
  u64 key_hash() const;

  std::pmr::vector<Step> steps;
  std::pmr::vector<Output> outputs;
  std::pmr::vector<u64> key;
};

}  // namespace espalier::detail::ir
