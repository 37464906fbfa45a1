// A block's shared memory, and the history that tells a race from an ordered pair of accesses.
//
// Time is a counter that ticks at every barrier and every __syncwarp. An access is ordered before
// another thread's if a barrier, or a chain of __syncwarps from the one to the other, came between.
// Nothing else orders memory: not a shuffle, and not running in the same warp. So a race is found
// whatever order the threads happen to run in.
#pragma once

#include "machine/global_memory.hpp"
#include "machine/history.hpp"

namespace standin {

/// What a lane is about to store.
using Payload = std::array<std::byte, 16>;

class SharedMemory {
 public:
  SharedMemory(const Kernel& kernel, uint64_t dynamic_bytes, int warps);

  size_t cell_count() const { return cells_.size(); }
  /// Leaves the order of accesses to `history`, for a kernel with barriers for parts of a block.
  void report_to(History& history) { history_ = &history; }

  void begin_block();
  void barrier();
  void sync_warp(int warp, Mask members);

  /// Checks a request and finds each lane's bytes, as GlobalMemory::resolve does. Threads may store
  /// equal values to one place, so a plain store shows its payloads, and is carried out here.
  void resolve(const Request& request, int warp, const Lanes<Payload>* payloads,
               Lanes<std::byte*>& bytes, int& lane);

  /// A thread's copies stay in flight from their AsyncStore until it has waited for their group.
  void commit_copies(int thread) { ++copies_[thread].groups; }
  void await_copies(int thread, uint32_t groups_left);
  /// Makes all the thread's copies complete on the mbarrier that is `agent`.
  void hand_over_copies(int thread, int agent);

  /// Checks an access to 16 aligned bytes, and finds them.
  std::byte* async_chunk(uint32_t address, const AsyncAccess& access);

 private:
  /// The accesses of one kind to one cell since the last barrier. Reads by several warps conflict
  /// with every write, so only the lanes of a single warp need be told apart.
  struct Visitors {
    uint32_t time = 0;
    Mask lanes = 0;
    int8_t warp = 0;
    int8_t other_warp = -1;
    int8_t other_lane = 0;
  };

  /// The history of `Kernel::shared_granule` bytes, which no access of the kernel divides.
  struct Cell {
    Visitors readers, writers;
    uint32_t written = 0;    ///< When it was last stored to.
    uint32_t in_flight = 0;  ///< When a cp.async to it began, until that is awaited.
    bool exists = false;
  };

  /// Coherent accesses do not race with one another. They are rare, so they are kept apart.
  struct CoherentCell {
    Visitors readers, writers;
  };

  struct WarpClock {
    uint32_t everyone = 0;           ///< The last __syncwarp of all 32 lanes.
    Lanes<Lanes<uint32_t>> heard{};  ///< [a][b]: b's accesses before this time precede a's.
  };

  struct Copies {
    struct Copy {
      uint32_t address, bytes, group;
    };
    std::vector<Copy> in_flight;
    uint32_t groups = 0;
  };

  struct Visit {
    int warp, lane;
    uint64_t address;
  };

  bool is_recent(const Visitors& visitors) const { return visitors.time >= last_barrier_; }
  Mask unordered_lanes(const Visitors& visitors, int warp, int lane) const;
  void require_ordered(const Visitors& earlier, const Visit& visit, const char* hazard) const;
  void record(Visitors& visitors, int warp, int lane) const;
  void visit_cell(size_t index, const Visit& visit, Access access, bool changes_value);
  Mask read_settled(const Request& request, int warp, Lanes<std::byte*>& bytes);
  void complete(const Copies::Copy& copy, int thread, int agent);
  [[noreturn]] void refuse(const Cell& cell, uint64_t address) const;

  History* history_ = nullptr;
  int granule_bits_;
  std::vector<std::byte> data_;
  std::vector<Cell> cells_;
  std::vector<CoherentCell> coherent_cells_;  ///< Empty until needed.
  std::vector<WarpClock> clocks_;
  std::vector<Copies> copies_;
  uint32_t now_ = 0, last_barrier_ = 0, block_start_ = 0;
};

}  // namespace standin
