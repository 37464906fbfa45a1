// When two nodes can share a kernel, and when they are the same value. Operands are left to the
// caller. A hash only finds the nodes to compare: nothing is ever merged or reused on its word.
#pragma once

#include <memory_resource>
#include <vector>

#include "ir/node.hpp"

namespace espalier::detail::ir {

/// Fills a key. Every evaluation writes one, and `push_back` would be a call for each word.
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

/// Appends all that a kernel's text depends on. That leaves out its arguments: row counts, pointers
/// and scalars. The first words determine how many follow, so descriptions can be concatenated.
void describe(const Node& node, KeyWriter& words);

/// Whether both give the same elements, and the same gradients, from the same operands.
bool same_value(const Node& a, const Node& b);

/// Equal for nodes that have the same value.
u64 value_hash(const Node& node);

}  // namespace espalier::detail::ir
