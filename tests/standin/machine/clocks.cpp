#include "machine/clocks.hpp"

#include <algorithm>

#include "fault.hpp"

namespace standin {
namespace {

/// Besides the threads.
constexpr int kMostAgents = 128;

}  // namespace

void Knowledge::learn(const Knowledge& other) {
  for (size_t agent = 0; agent < ordered.size(); ++agent) {
    ordered[agent] = std::max(ordered[agent], other.ordered[agent]);
    fenced[agent] = std::max(fenced[agent], other.fenced[agent]);
  }
}

Clocks::Clocks(int threads) : threads_(threads), fences_(threads) {
  const std::vector<uint32_t> never(threads + kMostAgents);
  nothing_ = std::make_shared<const Knowledge>(Knowledge{never, never});
}

void Clocks::begin_block() {
  block_start_ = tick();
  kinds_.assign(threads_, AgentKind::Thread);
  known_.assign(threads_, nothing_);
}

int Clocks::new_agent(AgentKind kind) {
  if (std::ssize(kinds_) == threads_ + kMostAgents) {
    fail(check::not_supported, "more than %d mbarriers, warpgroups and storing threads",
         kMostAgents);
  }
  kinds_.push_back(kind);
  return static_cast<int>(kinds_.size()) - 1;
}

template <class Change>
void Clocks::update(int warp, Mask lanes, Change change) {
  for_alike(warp, lanes, [&](Mask alike) {
    const int first = warp * kLanes;
    const auto changed = std::make_shared<Knowledge>(*known_[first + std::countr_zero(alike)]);
    change(*changed);
    for_lanes(alike, [&](int lane) { known_[first + lane] = changed; });
  });
}

void Clocks::release(int warp, Mask lanes, Knowledge& message) {
  const int first = warp * kLanes;
  for_alike(warp, lanes,
            [&](Mask alike) { message.learn(*known_[first + std::countr_zero(alike)]); });
  tick();
  for_lanes(lanes, [&](int lane) {
    message.ordered[first + lane] = now_;
    message.fenced[first + lane] = std::max(message.fenced[first + lane], fences_[first + lane]);
  });
}

void Clocks::acquire(int warp, Mask lanes, const Knowledge& message) {
  update(warp, lanes, [&](Knowledge& known) { known.learn(message); });
}

void Clocks::sync_warp(int warp, Mask lanes) {
  const auto pooled = std::make_shared<Knowledge>(*nothing_);
  release(warp, lanes, *pooled);
  for_lanes(lanes, [&](int lane) { known_[warp * kLanes + lane] = pooled; });
}

void Clocks::sync_block() {
  const auto pooled = std::make_shared<Knowledge>(*nothing_);
  for (int warp = 0; warp < threads_ / kLanes; ++warp) release(warp, kAllLanes, *pooled);
  known_.assign(threads_, pooled);
}

void Clocks::fence_proxy(int warp, Mask lanes) {
  tick();
  for_lanes(lanes, [&](int lane) { fences_[warp * kLanes + lane] = now_; });
  update(warp, lanes, [](Knowledge& known) { known.fenced = known.ordered; });
}

void Clocks::await(int warp, Mask lanes, int agent, uint32_t time) {
  update(warp, lanes,
         [&](Knowledge& known) { known.ordered[agent] = std::max(known.ordered[agent], time); });
}

}  // namespace standin
