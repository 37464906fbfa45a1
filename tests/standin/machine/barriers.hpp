// The barriers that only a part of a block takes part in: mbarriers and named barriers.
#pragma once

#include <map>
#include <string>

#include "machine/clocks.hpp"
#include "machine/warp.hpp"

namespace standin {

/// A phase is complete when all its arrivals have come, and as many bytes as it expects.
class MBarrier {
 public:
  MBarrier(Clocks& clocks, int thread, uint32_t arrivals);

  /// The agent that stands for the copies which complete on it.
  int agent() const { return agent_; }
  uint64_t phase() const { return phase_; }
  void require_initialized(int thread) const;

  /// Publishes the lanes' accesses to those who wait for this phase. They have yet to `arrive`.
  void release(int warp, Mask lanes) { clocks_.release(warp, lanes, arriving_); }
  void arrive(uint32_t count);
  void expect_bytes(uint32_t bytes);
  /// Publishes the copies that were stamped with `agent()`, and counts their bytes.
  void complete_copies(uint32_t bytes);
  /// If the last phase of that parity is complete, the lanes learn what it published.
  bool test(int warp, Mask lanes, uint32_t parity);

  /// What is wrong if the copies' bytes can no longer match the count; otherwise empty.
  std::string miscount() const;

 private:
  void advance();

  Clocks& clocks_;
  int agent_, initializer_;
  uint32_t initialized_;
  int64_t arrivals_, pending_, expected_bytes_ = 0, copied_bytes_ = 0;
  uint64_t phase_ = 0;
  Knowledge arriving_, published_;
};

class Barriers {
 public:
  explicit Barriers(Clocks& clocks) : clocks_(clocks) {}

  void begin_block();

  void init(uint32_t address, int thread, uint32_t arrivals);
  void invalidate(uint32_t address) { mbarriers_.erase(address); }
  /// Faults unless its initialisation happens before this thread's use.
  MBarrier& at(uint32_t address, int thread);
  /// Faults if any mbarrier has a `miscount`.
  void require_byte_counts() const;

  /// bar.sync if it `waits`, and otherwise bar.arrive. A waiting warp is parked.
  void arrive_at_named(Warp& warp, uint32_t id, uint32_t threads, bool waits);

 private:
  struct Named {
    uint32_t threads = 0, arrived = 0;
    Knowledge published;
    std::vector<Warp*> waiting;
  };

  Clocks& clocks_;
  std::map<uint32_t, MBarrier> mbarriers_;
  std::array<Named, 16> named_;
};

}  // namespace standin
