// Two comparisons of nodes: whether they compile to the same kernel text, and whether they compute
// the same value. The caller compares the operands. Hashes only find candidates; nodes are never
// merged, nor kernels reused, without a full comparison.
#pragma once

#include <memory_resource>
#include <vector>

#include "ir/node.hpp"

namespace espalier::detail::ir {

/// Appends words to a program's cache key. Every evaluation builds a key, so this avoids the cost
/// of calling `push_back` for each word.
class KeyWriter {
 public:
  explicit KeyWriter(std::pmr::vector<u64>& words) : words_(words) {}
  KeyWriter(const KeyWriter&) = delete;
  ~KeyWriter() { words_.erase(words_.end() - (end_ - next_), words_.end()); }

  template <class... Numbers>
  [[gnu::always_inline]] void push(Numbers... numbers) {
    if (end_ - next_ < i64{sizeof...(numbers)}) grow();
    u64* at = next_;
    ((*at++ = static_cast<u64>(numbers)), ...);
    next_ = at;
  }

 private:
  void grow();

  std::pmr::vector<u64>& words_;
  u64 *next_ = nullptr, *end_ = nullptr;
};

/// Appends everything about `node` that a kernel's text depends on. That excludes kernel arguments:
/// row counts, pointers and scalars. The first words determine how many follow, so concatenated
/// descriptions are unambiguous.
void describe(const Node& node, KeyWriter& words);

/// Whether both nodes give the same elements, and the same gradients, from the same operands.
bool same_value(const Node& a, const Node& b);

/// Equal for nodes that have the same value.
u64 value_hash(const Node& node);

}  // namespace espalier::detail::ir
