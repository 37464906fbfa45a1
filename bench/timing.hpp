// Timing a workload by its device's clock.
#pragma once

#include <vector>

#include "workloads.hpp"

namespace bench {

/// A workload that is ready to be timed. On a GPU it has several sets of operands, which take turns
/// and together are twice the size of the L2 cache, so that no run finds its input there. Each
/// keeps its last result, so that the results rotate too.
class Rotation {
 public:
  /// There are at most `most` sets. Each has run once.
  Rotation(const Workload& workload, Operands& random, int most);

  /// Runs each set once, and returns the mean time between two events of the device.
  double seconds();
  /// The median of several such turns, after one that is not counted.
  double median_seconds(int turns);

  /// Keeps a GPU busy for some milliseconds, so that the host can queue short launches ahead of it.
  void delay_device() const;

  /// Runs the next set alone.
  void run_one();

  /// The tensors that the first set has named for a peer, and its first "result". It is empty for a
  /// workload that names none.
  const es::Safetensors& first_case() const { return first_case_; }

 private:
  es::Device device_;
  std::vector<Job> jobs_;
  std::vector<Results> results_;
  std::size_t next_ = 0;
  es::Safetensors first_case_;
};

}  // namespace bench
