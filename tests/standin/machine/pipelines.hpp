// What a block has besides, if its kernel uses mbarriers, named barriers, TMA or wgmma.
#pragma once

#include "machine/barriers.hpp"
#include "machine/history.hpp"

namespace standin {

constexpr int kWarpgroupWarps = 4;

/// Four warps that issue wgmma together.
struct Warpgroup {
  int agent = -1;
  /// The instruction at which `arrived` warps are parked.
  const Step* step = nullptr;
  int arrived = 0;
};

struct Pipelines {
  struct OfWarp {
    CommitGroups wgmmas;
    bool has_wgmma_fence = false;
    /// Of each thread. 0 until setmaxnreg changes it.
    int registers = 0;
  };
  struct BulkStores {
    int agent;
    CommitGroups groups = {};
  };

  Pipelines(int warp_count, size_t cells)
      : clocks(warp_count * kLanes), history(clocks, cells), barriers(clocks), warps(warp_count) {}

  void begin_block() {
    clocks.begin_block();
    barriers.begin_block();
    warpgroups.assign(warps.size() / kWarpgroupWarps, {});
    warps.assign(warps.size(), {});
    bulk_stores.clear();
    free_registers = 0;
  }

  Clocks clocks;
  History history;
  Barriers barriers;
  std::vector<OfWarp> warps;
  std::vector<Warpgroup> warpgroups;
  /// By thread.
  std::map<int, BulkStores> bulk_stores;
  /// What setmaxnreg has given up, in registers for a whole warp's threads.
  int free_registers = 0;
};

}  // namespace standin
