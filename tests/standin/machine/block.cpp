#include "machine/block.hpp"

#include <algorithm>

#include "fault.hpp"

namespace standin {
namespace {

/// Rounds in which some warp spins, before the block is taken to be stuck.
constexpr int kSpinRounds = 2048;

int warps_for(const Dim& block) {
  return static_cast<int>(round_up(block.count(), kLanes) / kLanes);
}

}  // namespace

Block::Block(const Launch& running, GlobalMemory& memory, StandinLaunch& tally)
    : launch(running),
      global(memory),
      counts(tally),
      shared(*launch.kernel, launch.dynamic_shared_bytes, warps_for(launch.block)),
      local_stride_(round_up(launch.kernel->local_bytes, sizeof(Payload))),
      local_(local_stride_ * launch.block.count()) {
  const int threads = static_cast<int>(launch.block.count());
  if (launch.kernel->uses_pipelines) {
    pipelines = std::make_unique<Pipelines>(warps_for(launch.block), shared.cell_count());
    shared.report_to(pipelines->history);
  }
  for (int first = 0; first < threads; first += kLanes) {
    const Mask present = lanes_where([&](int lane) { return first + lane < threads; });
    Warp& warp = warps_.emplace_back(*this, *launch.kernel, first / kLanes, present);
    for (const SpecialRegister& special : launch.kernel->specials) {
      for (int lane = 0; lane < kLanes; ++lane) {
        warp.set(special.place, lane, special_value(special, first + lane));
      }
    }
  }
}

uint32_t Block::special_value(const SpecialRegister& special, int thread) const {
  const Mask own = lane_bit(thread % kLanes), below = own - 1;
  switch (special.kind) {
    case Special::Thread: return launch.block.position(thread)[special.axis];
    case Special::BlockSize: return launch.block.sizes[special.axis];
    case Special::Block: return position_[special.axis];
    case Special::GridSize: return launch.grid.sizes[special.axis];
    case Special::Lane: return thread % kLanes;
    case Special::Warp: return thread / kLanes;
    case Special::LaneEq: return own;
    case Special::LaneLt: return below;
    case Special::LaneLe: return below | own;
    case Special::LaneGt: return ~(below | own);
    case Special::LaneGe: return ~below;
    case Special::DynamicShared: return launch.dynamic_shared_bytes;
  }
  return 0;
}

void Block::start() {
  if (pipelines) pipelines->begin_block();
  shared.begin_block();
  std::fill_n(reinterpret_cast<uint64_t*>(local_.data()), local_.size() / 8, kPoison);
  for (Warp& warp : warps_) {
    for (const SpecialRegister& special : launch.kernel->specials) {
      if (special.kind == Special::Block)
        warp.narrow(special.place).fill(special_value(special, 0));
    }
    warp.start();
  }
}

void Block::run(uint64_t index, const std::vector<uint64_t>& warp_order) try {
  position_ = launch.grid.position(index);
  start();
  try {
    do {
      take_turns(warp_order);
    } while (release_barrier());
  } catch (const Fault& fault) {
    // A wrong count first shows as a wait that ends too early or never.
    const bool may_be_miscount =
        fault.check == check::copy_in_flight || fault.check == check::deadlock;
    if (pipelines && may_be_miscount) pipelines->barriers.require_byte_counts();
    throw;
  }
  if (pipelines) pipelines->barriers.require_byte_counts();
} catch (Fault& fault) {
  const auto thread = launch.block.position(current_->index * kLanes + current_->lane);
  fault.detail += format("; kernel %s, block (%u, %u, %u), thread (%u, %u, %u), PTX line %u",
                         launch.kernel->name.c_str(), position_[0], position_[1], position_[2],
                         thread[0], thread[1], thread[2], current_->step->line);
  throw;
}

/// Runs until no warp can go on without a barrier.
void Block::take_turns(const std::vector<uint64_t>& warp_order) {
  for (int round = 0; round < kSpinRounds; ++round) {
    Warp* spinning = nullptr;
    const uint32_t time = pipelines ? pipelines->clocks.now() : 0;
    for (uint64_t number : warp_order) {
      current_ = &warps_[number];
      if (current_->run()) spinning = current_;
    }
    if (!spinning) return;
    current_ = spinning;
    if (pipelines && pipelines->clocks.now() != time) round = 0;
  }
  if (pipelines) report_deadlock();
  fail(check::no_progress, "a loop keeps polling memory, but no other block runs until this ends");
}

void Block::report_deadlock() {
  std::string places;
  for (const Warp& warp : warps_) {
    if (warp.live != 0) places += format(" warp %d at line %u,", warp.index, warp.step->line);
  }
  fail(check::deadlock, "every warp waits:%s and none can go on", places.c_str());
}

/// Every live lane of the warp must be at a barrier that agrees with `barrier`, the first one seen.
void Block::require_convergence(Warp& warp, const Step*& barrier) {
  current_ = &warp;
  const auto blame = [&](const Warp::Path& path) -> const Step& {
    warp.lane = std::countr_zero(path.lanes);
    return *(warp.step = &launch.kernel->steps[path.at]);
  };
  for (const Warp::Path& path : warp.waiting()) {
    const Step& step = blame(path);
    if (step.flow == Flow::Barrier) continue;
    const Mask wanted = step.flow == Flow::Collective ? warp.members[warp.lane] : kAllLanes;
    fail(check::divergent_warp, "lanes 0x%08x wait for 0x%08x, which never all arrive", path.lanes,
         wanted);
  }
  for (const Warp::Path& path : warp.waiting()) {
    const Step& step = blame(path);
    if (!barrier) barrier = &step;
    if (step.target != barrier->target || (step.aligned && &step != barrier)) {
      fail(check::divergent_barrier, "other threads wait at PTX line %u", barrier->line);
    }
    if (step.aligned && path.lanes != warp.present) {
      fail(check::divergent_barrier, "only lanes 0x%08x of the warp arrive", path.lanes);
    }
  }
}

/// False when every thread has exited.
bool Block::release_barrier() {
  const Step* barrier = nullptr;
  voters = votes = 0;
  for (Warp& warp : warps_) {
    require_convergence(warp, barrier);
    for (const Warp::Path& path : warp.waiting()) {
      const Operand vote = launch.kernel->steps[path.at].operands[0];
      voters += std::popcount(path.lanes);
      votes += std::popcount(path.lanes & warp.lanes_true(vote));
    }
  }
  shared.barrier();
  for (Warp& warp : warps_) warp.release(kAllLanes);
  return barrier != nullptr;
}

}  // namespace standin
