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

  /// A costly value, such as a softmax's exponentials, which a statistic computes on its way and
  /// keeps for the later ones and the epilogue.
  struct KeptRows {
    int step, statistic;
    i64 width;
    std::string name;
  };
  /// Asks that rows of `width` of `step` be kept by a statistic that is measured before the step
  /// `reader`. It returns null if none can, or if computing them again is cheap.
  const KeptRows* keep(int step, i64 width, int reader);
  const std::vector<KeptRows>& kept() const { return kept_; }

 private:
  bool can_measure(int step);
  bool is_cheap_to_repeat(int step);
  /// Whether `step` is `below`, or reads it through only elementwise ops of this kernel.
  bool leads_to(int step, int below) const;

  const Program& program_;
  const Fusion& fusion_;
  std::map<int, bool> known_;
  std::vector<int> wanted_;
  std::vector<KeptRows> kept_;
};

}  // namespace espalier::detail::codegen
