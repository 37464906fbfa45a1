// Random programs, built op by op in the library and in the oracle at once.
#pragma once

#include <cstdint>
#include <deque>
#include <set>
#include <string>
#include <vector>

#include "oracle/sparse.hpp"
#include "support/samples.hpp"

namespace trees {

/// One value of a program.
struct Branch {
  es::Lazy<es::SparseTensor> lazy;
  oracle::Array plain;
  /// Shared between the branches on the same voxels.
  const Cloud* cloud;

  std::int64_t width() const { return plain.shape.back(); }
  oracle::Sparse sparse() const { return {cloud->voxels, plain, cloud->set.items()}; }
};

class Tree;

/// A way to grow a branch from `x`. Each must be well conditioned for any input, so that one
/// tolerance serves every tree: no bare division or exp, and no comparison of rounded values.
struct Rule {
  const char* name;
  Branch (*grow)(Tree& tree, const Branch& x);
};

/// In rules.cpp: ops that keep the voxels. A new op joins the random tests with a line there.
const std::vector<Rule>& rules();
/// In layout_rules.cpp: ops that move elements or reduce rows.
const std::vector<Rule>& layout_rules();
/// In special_rules.cpp: ops with a matrix, or a masked, 2:4 or quantised operand.
const std::vector<Rule>& special_rules();

class Tree {
 public:
  /// Draws `steps` rules, and mixes in each of `extra` once.
  Tree(Samples samples, int steps, std::vector<Rule> extra = {});
  Tree(std::uint64_t seed, int steps, std::vector<Rule> extra = {})
      : Tree(Samples(seed), steps, std::move(extra)) {}
  Tree(const Tree&) = delete;
  Tree& operator=(const Tree&) = delete;

  /// Every branch that nothing uses, and one that something does.
  std::vector<Branch> outputs() const;
  /// A line for each step.
  const std::string& listing() const { return listing_; }

  // For rules.
  Samples& samples() { return samples_; }
  std::int64_t any_width();
  /// An earlier branch with the voxels and the width of `x`. This is what makes subtrees shared.
  const Branch& partner(const Branch& x);
  /// A branch on other voxels.
  Branch moved(const es::Lazy<es::SparseTensor>& lazy, const oracle::Sparse& plain);

 private:
  const Branch& use(std::size_t index);

  Samples samples_;
  std::deque<Cloud> clouds_;
  std::vector<Branch> branches_;
  std::set<std::size_t> used_;
  std::string listing_;
};

}  // namespace trees
