// The warps and memories of a thread block. One Block serves all the blocks of a launch in turn.
#pragma once

#include "machine/launch.hpp"
#include "machine/pipelines.hpp"
#include "machine/shared_memory.hpp"
#include "machine/warp.hpp"

namespace standin {

class Block {
 public:
  Block(const Launch& running, GlobalMemory& memory, StandinLaunch& tally);

  const Launch& launch;
  GlobalMemory& global;
  StandinLaunch& counts;
  SharedMemory shared;
  /// Null unless the kernel uses them.
  std::unique_ptr<Pipelines> pipelines;

  /// The threads at the barrier being released, and how many of them voted true.
  unsigned voters = 0, votes = 0;

  std::span<Warp> warps() { return warps_; }
  size_t warp_count() const { return warps_.size(); }
  std::byte* local_memory(int thread) { return local_.data() + thread * local_stride_; }

  void run(uint64_t index, const std::vector<uint64_t>& warp_order);

 private:
  uint32_t special_value(const SpecialRegister& special, int thread) const;
  void start();
  void take_turns(const std::vector<uint64_t>& warp_order);
  [[noreturn]] void report_deadlock();
  void require_convergence(Warp& warp, const Step*& barrier);
  bool release_barrier();

  std::array<uint32_t, 3> position_{};
  std::vector<Warp> warps_;
  Warp* current_ = nullptr;  ///< To be blamed for a fault.
  size_t local_stride_;
  std::vector<std::byte> local_;
};

}  // namespace standin
