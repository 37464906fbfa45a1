// Autotuning: choosing a GEMM's tile shape by timing the candidates.
#pragma once

#include <functional>
#include <string>

#include "runtime/plan.hpp"

namespace espalier::detail::runtime {

/// While this exists, this thread's GEMMs use tiling number `choice`, where 0 is the heuristic's
/// default. A GEMM with too few candidates keeps the default. Benchmark sweeps and tests use this
/// to reach every tile shape.
class ForcedTiling {
 public:
  explicit ForcedTiling(int choice);
  ForcedTiling(const ForcedTiling&) = delete;
  ~ForcedTiling();

  /// The template arguments of the latest launch that used the forced tiling; empty if none has.
  const std::string& shape() const { return shape_; }

 private:
  friend class Tuner;
  int choice_;
  std::string shape_;
  ForcedTiling* outer_;
};

/// The tuned tilings of one fused kernel, with one choice for each power-of-two range of row
/// counts.
class Tuner {
 public:
  /// Launches a candidate once, on the current operands.
  using Trial = std::function<void(const Routine&)>;

  Tuner(codegen::Fusion fusion, Device device) : fusion_(std::move(fusion)), device_(device) {}

  /// Whether launches should call `choose`, rather than use the default tiling.
  static bool is_wanted();

  /// Returns the choice that is cached in memory or on disk, or else times every candidate.
  /// `program` must have the same key as the plan.
  const Routine& choose(const Program& program, i64 rows, const Trial& trial) const;

 private:
  struct Forced {
    Routine routine;
    std::string shape;
  };

  Forced load_forced(const Program& program, int choice) const;
  Routine find(const Program& program, int size, const Trial& trial) const;

  codegen::Fusion fusion_;
  Device device_;
  Memo<int, Routine> chosen_;
  Memo<int, Forced> forced_;
};

}  // namespace espalier::detail::runtime
