// Choosing among a product's tile shapes by timing them.
#pragma once

#include <functional>
#include <string>

#include "runtime/plan.hpp"

namespace espalier::detail::runtime {

/// While one lives, this thread's products use the tiling with that index, where 0 is the rule's.
/// A product that has fewer keeps the rule's. Sweeps and tests use this to reach every tile shape.
class ForcedTiling {
 public:
  explicit ForcedTiling(int choice);
  ForcedTiling(const ForcedTiling&) = delete;
  ~ForcedTiling();

  /// The template arguments of the latest launch that had such a tiling; empty if none has.
  const std::string& shape() const { return shape_; }

 private:
  friend class Tuner;
  int choice_;
  std::string shape_;
  ForcedTiling* outer_;
};

/// The choices for one fusion of a plan: one for each size of launch, within a factor of two.
class Tuner {
 public:
  /// Queues the fusion's work once, on the operands at hand.
  using Trial = std::function<void(const Routine&)>;

  Tuner(codegen::Fusion fusion, Device device) : fusion_(std::move(fusion)), device_(device) {}

  /// Whether launches should ask for their tiling, rather than take the rule's.
  static bool is_wanted();

  /// From memory, else from the disk cache, else by trials. `program` has the plan's key.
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
