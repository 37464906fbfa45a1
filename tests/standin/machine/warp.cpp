#include "machine/warp.hpp"

#include <algorithm>

#include "fault.hpp"
#include "machine/block.hpp"

namespace standin {
namespace {

/// A loop that has polled this often may be waiting for another thread, and gives way.
constexpr unsigned kPollsPerTurn = 1024;

void merge(std::vector<Warp::Path>& paths, uint32_t at, Mask lanes) {
  if (lanes == 0) return;
  for (Warp::Path& path : paths) {
    if (path.at != at) continue;
    path.lanes |= lanes;
    return;
  }
  paths.push_back({at, lanes});
}

template <class T>
void blend(Lanes<T>& target, const Lanes<T>& values, Mask lanes) {
  for (int lane = 0; lane < kLanes; ++lane) {
    const T chosen = -T{(lanes & kLaneBits[lane]) != 0};
    target[lane] = (values[lane] & chosen) | (target[lane] & ~chosen);
  }
}

}  // namespace

Warp::Warp(Block& owner, const Kernel& kernel, int number, Mask threads)
    : block(owner),
      index(number),
      present(threads),
      kernel_(kernel),
      storage_(new Line[kernel.register_bytes / sizeof(Line)]),
      registers_(reinterpret_cast<std::byte*>(storage_.get())) {
  std::fill_n(reinterpret_cast<uint64_t*>(registers_), kernel.register_bytes / 8, kPoison);
  for (const Constant& constant : kernel.constants) {
    for (int each = 0; each < kLanes; ++each) set(constant.place, each, constant.value);
  }
}

void Warp::assign(Operand operand, const Lanes<uint32_t>& values, Mask lanes) {
  blend(narrow(operand), values, lanes);
}

void Warp::assign(Operand operand, const Lanes<uint64_t>& values, Mask lanes) {
  blend(wide(operand), values, lanes);
}

void Warp::start() {
  live = present;
  ready_ = {{0, live}};
  polls_ = 0;
  parked = false;
  complete_ = latest_async_write_ + 1;
}

void Warp::give_way() { polls_ = kPollsPerTurn; }

void Warp::begin_async_writes(std::span<const Operand> registers, uint32_t time) {
  async_writes_.resize(kernel_.register_bytes / sizeof(Lanes<uint32_t>));
  for (const Operand each : registers) async_writes_[each.offset / sizeof(Lanes<uint32_t>)] = time;
  latest_async_write_ = time;
}

// PTX has a new name for each copy of a value, and ptxas removes such moves. So a move only passes
// the mark on.
void Warp::watch_registers(const Step& at) {
  const auto mark = [&](Operand operand) -> uint32_t& {
    return async_writes_[operand.offset / sizeof(Lanes<uint32_t>)];
  };
  if (at.moves) {
    mark(at.operands[0]) = mark(at.operands[1]);
  } else if (std::ranges::any_of(at.operands,
                                 [&](Operand each) { return mark(each) >= complete_; })) {
    fail(check::accumulator_in_flight, "a register is used before the wait for its wgmma");
  }
}

bool Warp::run() {
  const auto rank = [&](const Path& path) { return kernel_.steps[path.at].rank; };
  const auto lowest = [&] {
    return std::min_element(ready_.begin(), ready_.end(),
                            [&](const Path& a, const Path& b) { return rank(a) < rank(b); });
  };
  while (!ready_.empty()) {
    const auto first = lowest();
    const Path path = *first;
    ready_.erase(first);
    follow(path, ready_.empty() ? UINT32_MAX : rank(*lowest()));
  }
  ready_.swap(spinning_);
  return !ready_.empty();
}

/// Runs one path until it divides, waits, or catches up with another, which is at `rank_limit`.
void Warp::follow(Path path, uint32_t rank_limit) {
  const Step* const steps = kernel_.steps.data();
  uint64_t& instructions = block.counts.instructions;
  const Mask lanes = path.lanes;
  for (const Step* now = steps + path.at;;) {
    if (now->rank >= rank_limit) return merge(ready_, now - steps, lanes);
    step = now;
    instructions += now->counted;
    Mask active = lanes;
    if (now->guarded) active &= lanes_true(now->guard) ^ -Mask{now->guard_negated};

    if (latest_async_write_ >= complete_ && active != 0) [[unlikely]]
      watch_registers(*now);

    if (active == 0) {
      ++now;
    } else if (now->flow == Flow::Next || (now->flow == Flow::WholeWarp && active == kAllLanes)) {
      now->run(*this, *now, active);
      ++now;
    } else if (now->flow == Flow::Branch && active == lanes && polls_ < kPollsPerTurn) {
      now = steps + now->target;
    } else {
      merge(ready_, now - steps + 1, lanes & ~active);
      return divide(*now, active);
    }
  }
}

void Warp::divide(const Step& at, Mask lanes) {
  switch (at.flow) {
    case Flow::Branch: {
      const bool gives_way = polls_ >= kPollsPerTurn && kernel_.steps[at.target].rank <= at.rank;
      if (gives_way) polls_ = 0;
      return merge(gives_way ? spinning_ : ready_, at.target, lanes);
    }
    case Flow::Switch:
      return for_lanes(lanes, [&](int each) {
        const auto& table = kernel_.branch_tables[at.target];
        const uint32_t entry = narrow(at.operands[0])[lane = each];
        if (entry >= table.size()) fail(check::bad_operand, "brx.idx has no target %u", entry);
        merge(ready_, table[entry], lane_bit(each));
      });
    case Flow::Await:
      if (at.run) at.run(*this, at, lanes);
      return merge(parked ? spinning_ : ready_, &at - kernel_.steps.data() + !parked, lanes);
    case Flow::Exit: live &= ~lanes; return release_collectives();
    default: return wait(&at - kernel_.steps.data(), lanes);
  }
}

void Warp::wait(uint32_t at, Mask lanes) {
  const Step& here = kernel_.steps[at];
  merge(waiting_, at, lanes);
  if (here.flow == Flow::WholeWarp && waiting_[0].lanes == kAllLanes) release(kAllLanes);
  if (here.flow != Flow::Collective) return;

  blend(members, narrow(here.operands[0]), lanes);
  for_lanes(lanes, [&](int each) { offered[each] = get(here.operands[1], each); });
  const Mask strangers =
      lanes & lanes_where([&](int each) { return (members[each] & kLaneBits[each]) == 0; });
  if (strangers != 0) {
    lane = std::countr_zero(strangers);
    fail(check::divergent_warp, "lane %d is not in its own member mask 0x%08x", lane,
         members[lane]);
  }
  release_collectives();
}

// A group is complete when each member that has not exited waits with the same mask in the same
// kind of instruction, though not necessarily the same one.
void Warp::release_collectives() {
  Mask complete = 0;
  for (const Path& path : waiting_) {
    const Step& here = kernel_.steps[path.at];
    if (here.flow != Flow::Collective) continue;
    Mask alike = 0;
    for (const Path& other : waiting_) {
      if (kernel_.steps[other.at].run == here.run) alike |= other.lanes;
    }
    for (Mask rest = path.lanes; rest != 0;) {
      const Mask wanted = members[std::countr_zero(rest)];
      const Mask arrived = alike & lanes_where([&](int each) { return members[each] == wanted; });
      if (arrived == (wanted & live)) complete |= arrived;
      rest &= ~arrived;
    }
  }
  if (complete != 0) release(complete);
}

void Warp::release(Mask lanes) {
  for (Path& path : waiting_) {
    const Mask going = path.lanes & lanes;
    if (going == 0) continue;
    step = &kernel_.steps[path.at];
    if (step->run) step->run(*this, *step, going);
    merge(ready_, path.at + 1, going);
    path.lanes &= ~going;
  }
  std::erase_if(waiting_, [](const Path& path) { return path.lanes == 0; });
}

}  // namespace standin
