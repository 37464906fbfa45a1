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
  /// Not if it quantises or prunes a leaf, where the oracle has steps.
  bool differentiable = true;
};

/// In rules.cpp: ops that keep the voxels. A new op joins the random tests with a line there.
const std::vector<Rule>& rules();
/// In layout_rules.cpp: ops that move elements or reduce rows.
const std::vector<Rule>& layout_rules();
/// In special_rules.cpp: ops with a matrix, or a masked, 2:4 or quantised operand.
const std::vector<Rule>& special_rules();
/// In axis_rules.cpp: ops on rows of several axes, attention, and reads by an index.
const std::vector<Rule>& axis_rules();
/// In dtype_rules.cpp: terms of every dtype.
const std::vector<Rule>& dtype_rules();

struct Style {
  std::vector<std::int64_t> widths{5, 8, 19, 32, 36};
  /// If not, each branch is evaluated before the next grows from it.
  bool fused = true;
};

class Tree {
 public:
  /// Draws `steps` rules, and mixes in each of `extra` once.
  Tree(Samples samples, int steps, std::vector<Rule> extra = {}, Style style = {});
  Tree(std::uint64_t seed, int steps, std::vector<Rule> extra = {})
      : Tree(Samples(seed), steps, std::move(extra)) {}
  Tree(const Tree&) = delete;
  Tree& operator=(const Tree&) = delete;

  /// Every branch that nothing uses, and one that something does.
  std::vector<Branch> outputs() const;
  /// A line for each step.
  const std::string& listing() const { return listing_; }
  /// Whether a rule has noted this dtype.
  bool has(es::DType dtype) const { return dtypes_.contains(dtype); }

  // For rules.
  Samples& samples() { return samples_; }
  std::int64_t any_width();
  /// Lists a dtype that the rule uses, and gives it back.
  es::DType note(es::DType dtype);
  /// An earlier branch with the voxels and the width of `x`. This is what makes subtrees shared.
  const Branch& partner(const Branch& x);
  /// A branch on other voxels.
  Branch moved(const es::Lazy<es::SparseTensor>& lazy, const oracle::Sparse& plain);

 private:
  const Branch& use(std::size_t index);

  Samples samples_;
  Style style_;
  std::deque<Cloud> clouds_;
  std::vector<Branch> branches_;
  std::set<std::size_t> used_;
  std::set<es::DType> dtypes_;
  std::string listing_;
};

}  // namespace trees
