// A row's statistics: its reductions, such as a norm's mean, and what follows from those alone.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "codegen/fusion.hpp"

namespace espalier::detail::codegen {

/// The statistics that a CPU kernel measures for a batch of rows before its epilogue. Each has a
/// vector, with a lane for each row. See `Rows` in kernels/cpu/row_kernels.hpp.
class Statistics {
 public:
  Statistics(const Program& program, const Fusion& fusion) : program_(program), fusion_(fusion) {}

  /// Whether `step` can be measured, where it is read at the kernel's own row.
  bool has(int step);
  /// The name of its vector. The step is listed in `wanted` from then on.
  std::string name(int step);
  const std::vector<int>& wanted() const { return wanted_; }

 private:
  bool can_measure(int step);
  bool is_cheap_to_repeat(int step);

  const Program& program_;
  const Fusion& fusion_;
  std::map<int, bool> known_;
  std::vector<int> wanted_;
};

}  // namespace espalier::detail::codegen
