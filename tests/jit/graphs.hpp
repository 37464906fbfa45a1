// Random IR graphs, each value beside what plain loops make of it.
#pragma once

#include <random>
#include <vector>

#include "ir/node.hpp"

namespace ir_test {

using espalier::detail::i64;

struct Known {
  espalier::detail::Value value;
  std::vector<float> elements;
  i64 width;

  i64 rows() const { return std::ssize(elements) / width; }
};

/// Elements are small integers, so every order of summation gives the same bits.
class Graphs {
 public:
  Graphs(unsigned seed, espalier::Device device) : engine_(seed), device_(device) {}

  /// A value that is `depth` nodes, or a few more, above its inputs.
  Known grow(int depth);

 private:
  /// A relation and, for each result row, its source rows.
  struct Rows {
    espalier::detail::ir::RelationPtr relation;
    std::vector<std::vector<i64>> sources;
  };

  i64 between(i64 low, i64 high) { return low + static_cast<i64>(engine_() % (high - low + 1)); }

  Known leaf(i64 rows, i64 width);
  Known reshaped(Known x);
  Known mixed(const Known& x);
  Known gathered(const Known& x, const Rows& rows, const espalier::detail::ir::AffineMap& columns);
  Known centred(const Known& x);
  Known pooled(const Known& x);
  Known multiplied(const Known& x);

  /// A slice, a padding, a repetition or a transposition of `size` indices.
  espalier::detail::ir::AffineMap strided(i64 size);
  Rows one_each(i64 sources);
  Rows several_each(i64 sources);

  std::mt19937 engine_;
  espalier::Device device_;
};

}  // namespace ir_test
