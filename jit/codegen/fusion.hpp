// The part of a program that becomes one kernel.
#pragma once

#include <string>
#include <vector>

#include "ir/program.hpp"

namespace espalier::detail::codegen {

using namespace ir;

struct Fusion {
  struct Result {
    int step;
    /// All results have the same number of rows. If no node cares about rows, all widths are 0.
    i64 width;
    /// Why it goes to memory.
    std::string reason;
  };

  std::vector<Result> results;
  /// The steps that it computes and those that it reads from memory, each in ascending order.
  std::vector<int> computed, loaded;
  /// The step that reads many rows, or -1.
  int anchor = -1;
  /// The dense GatherGemms that follow from it, and run on its rows while those are on chip.
  std::vector<int> chained_gemms;
  /// If there are any, the kernel takes the groups of its anchor Reduce in turn. It finds these for
  /// each, keeps them on chip, and writes the results of the group's own rows.
  std::vector<Result> pooled;

  bool flat() const { return results.front().width == 0; }
  i64 size() const { return std::ssize(computed) + std::ssize(loaded); }
  /// A value with as many rows as a launch has.
  const Result& leader() const { return (pooled.empty() ? results : pooled).front(); }
  /// One kernel for this and `next`, which alone reads its results.
  Fusion followed_by(const Fusion& next) const;
};

}  // namespace espalier::detail::codegen
