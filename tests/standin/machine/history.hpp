// The accesses to shared memory in a warp-specialised block, and the checks on their order.
//
// A block that has only whole barriers needs less, and SharedMemory checks it more quickly itself.
#pragma once

#include <span>

#include "machine/clocks.hpp"

namespace standin {

/// A read or a write by wgmma or by the copy engine, which reach memory through the async proxy.
struct AsyncAccess {
  int agent;
  bool writes;
  /// The threads that issue it, or one of each set of them that share their knowledge.
  std::span<const int> issuers;
};

class History {
 public:
  History(Clocks& clocks, size_t cells) : clocks_(clocks), cells_(cells) {}

  Clocks& clocks() { return clocks_; }

  /// `address` is only for reports.
  void visit(size_t cell, uint64_t address, int thread, Access access, bool changes_value);
  void visit(size_t cell, uint64_t address, const AsyncAccess& access);
  /// A cp.async's write takes place now: for its thread, or on the mbarrier that is `agent`.
  void complete_copy(size_t cell, int agent);

 private:
  /// An access by one agent, or by some lanes of the warp whose first thread is `agent`.
  struct Stamp {
    uint32_t time = 0;
    Mask lanes = 0;
    int16_t agent = 0;
    bool coherent = false;
  };

  struct Cell {
    Stamp writer;
    /// Since the last write, with one for each warp or other agent.
    std::vector<Stamp> readers;
  };

  /// An agent of the stamp whose access is not ordered before the thread's, or -1.
  int unordered(const Stamp& earlier, int thread) const;
  void require_order(const Stamp& earlier, int thread, const char* hazard, uint64_t address) const;
  void add_reader(Cell& cell, const Stamp& reader, int thread) const;

  Clocks& clocks_;
  std::vector<Cell> cells_;
};

}  // namespace standin
