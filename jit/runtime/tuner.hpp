// Choosing among a product's tile shapes by timing them.
#pragma once

#include <functional>

#include "runtime/plan.hpp"

namespace espalier::detail {

/// The choices for one fusion of a plan: one for each size of launch, within a factor of two.
class Tuner {
 public:
  /// Queues the fusion's work once, on the operands at hand.
  using Trial = std::function<void(const Routine&)>;

  Tuner(Fusion fusion, Device device) : fusion_(std::move(fusion)), device_(device) {}

  /// From memory, else from the disk cache, else by trials. `program` has the plan's key.
  const Routine& choose(const Program& program, i64 rows, const Trial& trial) const;

 private:
  Routine find(const Program& program, int size, const Trial& trial) const;

  Fusion fusion_;
  Device device_;
  Memo<int, Routine> chosen_;
};

}  // namespace espalier::detail
