// Thirty-two threads that run together while they agree, and as separate paths while they do not.
#pragma once

#include <algorithm>
#include <cstddef>
#include <memory>
#include <span>

#include "machine/kernel.hpp"

namespace standin {

class Block;

/// What a lane of a register is, when the register holds a T.
template <class T>
using Slot = std::conditional_t<sizeof(T) == 8, uint64_t, uint32_t>;

/// Stands for a value that hardware leaves undefined. It is a NaN in every float format, and far
/// out of bounds as an index.
constexpr uint64_t kPoison = 0x7ff7'7ff7'7ff7'7ff7;

class Warp {
 public:
  struct Path {
    uint32_t at;
    Mask lanes;
  };

  Warp(Block& owner, const Kernel& kernel, int number, Mask threads);

  Block& block;
  const int index;
  const Mask present;  ///< Fewer than all in the last warp of a ragged block.
  Mask live = 0;       ///< Present, and not exited.

  /// Where the warp is, for reports of faults.
  const Step* step = nullptr;
  int lane = 0;
  int thread() const { return index * kLanes + lane; }

  /// Whether it must stay at its `Flow::Await` step until another warp clears this.
  bool parked = false;

  /// What each lane brought to the collective that it is in.
  Lanes<uint64_t> offered{};
  Lanes<Mask> members{};

  template <class T>
  Lanes<Slot<T>>& slots(Operand operand) {
    return *reinterpret_cast<Lanes<Slot<T>>*>(registers_ + operand.offset);
  }
  Lanes<uint32_t>& narrow(Operand operand) { return slots<uint32_t>(operand); }
  Lanes<uint64_t>& wide(Operand operand) { return slots<uint64_t>(operand); }

  uint64_t get(Operand operand, int from) {
    return operand.wide ? wide(operand)[from] : narrow(operand)[from];
  }
  void set(Operand operand, int to, uint64_t value) {
    if (operand.wide) {
      wide(operand)[to] = value;
    } else {
      narrow(operand)[to] = static_cast<uint32_t>(value);
    }
  }
  /// Writes only `lanes` of a register.
  void assign(Operand operand, const Lanes<uint32_t>& values, Mask lanes);
  void assign(Operand operand, const Lanes<uint64_t>& values, Mask lanes);
  Mask lanes_true(Operand predicate) {
    const auto& values = narrow(predicate);
    return lanes_where([&](int each) { return values[each] != 0; });
  }

  void start();
  /// Runs until every lane has exited, waits for others, or has been spinning. True in the last
  /// case, when the warp should be run again once the others have had a turn.
  bool run();
  /// Notes an access that a thread could be spinning on.
  void poll() { ++polls_; }
  /// Notes a wait that has failed, so that the next turn of its loop comes after the other warps'.
  void give_way();

  /// A wgmma writes these registers from `time` on. Nothing else may touch them until a
  /// `complete_async_writes` with a later time.
  void begin_async_writes(std::span<const Operand> registers, uint32_t time);
  void complete_async_writes(uint32_t time) { complete_ = std::max(complete_, time); }

  const std::vector<Path>& waiting() const { return waiting_; }
  /// Lets those of the waiting lanes that are in `lanes` carry out their steps and go on.
  void release(Mask lanes);

 private:
  struct alignas(64) Line {
    std::byte bytes[64];
  };

  void follow(Path path, uint32_t rank_limit);
  void watch_registers(const Step& at);
  void divide(const Step& at, Mask lanes);
  void wait(uint32_t at, Mask lanes);
  void release_collectives();

  const Kernel& kernel_;
  std::unique_ptr<Line[]> storage_;
  std::byte* registers_;
  std::vector<Path> ready_, waiting_, spinning_;
  unsigned polls_ = 0;
  /// When each register's last asynchronous write began, and the latest of those times.
  std::vector<uint32_t> async_writes_;
  uint32_t latest_async_write_ = 0, complete_ = 1;
};

}  // namespace standin
