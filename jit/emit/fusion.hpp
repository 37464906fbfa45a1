// The part of a program that becomes one kernel.
#pragma once

#include <string>
#include <vector>

#include "core/numbers.hpp"

namespace espalier::detail {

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
  int heavy = -1;
  /// The dense Contracts that follow from it, and run on its rows while those are on chip.
  std::vector<int> followers;

  bool flat() const { return results.front().width == 0; }
};

}  // namespace espalier::detail
