// Choosing a kernel's tiling at a launch: the cost model's for the row class, or the fastest in a
// trial.
#pragma once

#include <functional>
#include <string>

#include "runtime/plan.hpp"

namespace espalier::detail::runtime {

/// While this exists, this thread's GEMMs use tiling number `choice`, where 0 is the usual one
/// for many rows. A kernel with too few candidates takes that one. Benchmark sweeps and tests use
/// this to reach every tile shape.
class ForcedTiling {
 public:
  explicit ForcedTiling(int choice);
  ForcedTiling(const ForcedTiling&) = delete;
  ~ForcedTiling();

  /// This thread's choice, if it has one.
  static std::optional<int> choice();

  /// The template arguments of the latest launch that used the forced tiling; empty if none has.
  const std::string& shape() const { return shape_; }

 private:
  friend class Tuner;
  int choice_;
  std::string shape_;
  ForcedTiling* outer_;
};

/// The tilings of one fused kernel, besides the one that its plan was made with. They are compiled
/// when they are first needed.
class Tuner {
 public:
  /// Launches a candidate once, on the current operands.
  using Trial = std::function<void(const Routine&)>;

  Tuner(codegen::Fusion fusion, Device device, const templates::EmittedKernel& planned)
      : fusion_(std::move(fusion)),
        device_(device),
        planned_(planned.choice),
        by_class_(planned.choice_by_class) {}

  /// The routine for this launch, or null for the plan's own. With tuning on, that is the choice
  /// for this power of two of rows that is cached in memory or on disk, or else the fastest in a
  /// trial. `program` must have the same key as the plan.
  const Routine* choose(const Program& program, i64 rows, const Trial& trial) const;

 private:
  struct Numbered {
    Routine routine;
    /// Empty if there is no tiling of that number.
    std::string shape;
  };

  const Numbered& numbered(const Program& program, int choice) const;
  Routine find(const Program& program, int size, const Trial& trial) const;

  codegen::Fusion fusion_;
  Device device_;
  int planned_;
  templates::PerRowClass<int> by_class_;
  Memo<int, Routine> tuned_;
  Memo<int, Numbered> numbered_;
};

}  // namespace espalier::detail::runtime
