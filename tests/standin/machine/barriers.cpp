#include "machine/barriers.hpp"

#include <cinttypes>

#include "fault.hpp"

namespace standin {
namespace {

/// An mbarrier's counts have 20 bits.
constexpr int64_t kLargestCount = (1 << 20) - 1;

}  // namespace

MBarrier::MBarrier(Clocks& clocks, int thread, uint32_t arrivals)
    : clocks_(clocks),
      agent_(clocks.new_agent(AgentKind::Copy)),
      initializer_(thread),
      initialized_(clocks.now()),
      arrivals_(arrivals),
      pending_(arrivals),
      arriving_(clocks.nothing()),
      published_(clocks.nothing()) {
  if (arrivals == 0 || arrivals > kLargestCount)
    fail(check::bad_operand, "an mbarrier cannot expect %u arrivals", arrivals);
}

void MBarrier::require_initialized(int thread) const {
  if (clocks_.is_ordered(initializer_, initialized_, thread)) return;
  fail(check::shared_race, "thread %d initialised this mbarrier, with no barrier since",
       initializer_);
}

void MBarrier::arrive(uint32_t count) {
  if (count > pending_) {
    fail(check::bad_operand, "%u arrivals at an mbarrier that awaits %" PRId64, count, pending_);
  }
  pending_ -= count;
  advance();
}

void MBarrier::expect_bytes(uint32_t bytes) {
  expected_bytes_ += bytes;
  if (expected_bytes_ - copied_bytes_ > kLargestCount)
    fail(check::wrong_byte_count, "an mbarrier cannot expect %" PRId64 " bytes", expected_bytes_);
}

void MBarrier::complete_copies(uint32_t bytes) {
  arriving_.ordered[agent_] = clocks_.tick();
  copied_bytes_ += bytes;
  advance();
}

void MBarrier::advance() {
  if (pending_ != 0 || expected_bytes_ != copied_bytes_) return;
  ++phase_;
  pending_ = arrivals_;
  expected_bytes_ = copied_bytes_ = 0;
  published_ = arriving_;
  clocks_.tick();
}

bool MBarrier::test(int warp, Mask lanes, uint32_t parity) {
  if (phase_ % 2 == parity) return false;
  clocks_.acquire(warp, lanes, published_);
  return true;
}

std::string MBarrier::miscount() const {
  const bool is_final = pending_ == 0 || expected_bytes_ == 0;
  if (!is_final || expected_bytes_ == copied_bytes_) return {};
  return format("phase %" PRIu64 " expects %" PRId64 " bytes, but its copies have %" PRId64, phase_,
                expected_bytes_, copied_bytes_);
}

void Barriers::begin_block() {
  mbarriers_.clear();
  named_ = {};
}

void Barriers::init(uint32_t address, int thread, uint32_t arrivals) {
  invalidate(address);
  mbarriers_.try_emplace(address, clocks_, thread, arrivals);
}

MBarrier& Barriers::at(uint32_t address, int thread) {
  const auto found = mbarriers_.find(address);
  if (found == mbarriers_.end())
    fail(check::never_written, "no mbarrier has been initialised at shared address %u", address);
  found->second.require_initialized(thread);
  return found->second;
}

void Barriers::require_byte_counts() const {
  for (const auto& [address, barrier] : mbarriers_) {
    if (const std::string wrong = barrier.miscount(); !wrong.empty())
      fail(check::wrong_byte_count, "at the mbarrier at shared address %u, %s", address,
           wrong.c_str());
  }
}

void Barriers::arrive_at_named(Warp& warp, uint32_t id, uint32_t threads, bool waits) {
  if (id >= named_.size() || threads == 0 || threads % kLanes != 0)
    fail(check::bad_operand, "there is no barrier %u for %u threads", id, threads);
  Named& barrier = named_[id];
  if (barrier.arrived == 0) barrier = {threads, 0, clocks_.nothing(), {}};
  if (barrier.threads != threads) {
    fail(check::divergent_barrier, "others gave barrier %u a count of %u, not %u", id,
         barrier.threads, threads);
  }
  clocks_.release(warp.index, kAllLanes, barrier.published);
  warp.parked = waits;
  if (waits) barrier.waiting.push_back(&warp);
  if ((barrier.arrived += kLanes) < threads) return;
  for (Warp* waiter : barrier.waiting) {
    clocks_.acquire(waiter->index, kAllLanes, barrier.published);
    waiter->parked = false;
  }
  barrier.arrived = 0;
}

}  // namespace standin
