#include "machine/history.hpp"

#include <cinttypes>

#include "fault.hpp"

namespace standin {

int History::unordered(const Stamp& earlier, int thread) const {
  if (!clocks_.is_current(earlier.time)) return -1;
  for (Mask rest = earlier.lanes; rest != 0; rest &= rest - 1) {
    const int agent = earlier.agent + std::countr_zero(rest);
    if (!clocks_.is_ordered(agent, earlier.time, thread)) return agent;
  }
  return -1;
}

void History::require_order(const Stamp& earlier, int thread, const char* hazard,
                            uint64_t address) const {
  const int rival = unordered(earlier, thread);
  if (rival < 0) return;
  switch (clocks_.kind_of(rival)) {
    case AgentKind::Thread:
      fail(check::shared_race,
           "%s by thread %d at shared address %" PRIu64 ", with no barrier between", hazard, rival,
           address);
    case AgentKind::Copy:
      fail(check::copy_in_flight,
           "thread %d has not waited for the mbarrier of a copy to shared address %" PRIu64, thread,
           address);
    default:
      fail(check::stage_in_use, "shared address %" PRIu64 " is written, but %s may still read it",
           address, clocks_.kind_of(rival) == AgentKind::Wgmma ? "a wgmma" : "a bulk store");
  }
}

void History::add_reader(Cell& cell, const Stamp& reader, int thread) const {
  for (Stamp& earlier : cell.readers) {
    if (earlier.agent != reader.agent) continue;
    // If an unordered lane remains, the earlier time stays: it can hide a race, but not invent one.
    if (earlier.time == reader.time || (thread >= 0 && unordered(earlier, thread) >= 0)) {
      earlier.lanes |= reader.lanes;
      earlier.coherent &= reader.coherent;
    } else {
      earlier = reader;
    }
    return;
  }
  cell.readers.push_back(reader);
}

void History::visit(size_t index, uint64_t address, int thread, Access access, bool changes_value) {
  Cell& cell = cells_[index];
  const Stamp stamp{clocks_.now(), lane_bit(thread % kLanes), int16_t(thread / kLanes * kLanes),
                    is_coherent(access)};
  const auto require_after = [&](const Stamp& earlier, const char* hazard) {
    if (!stamp.coherent || !earlier.coherent) require_order(earlier, thread, hazard, address);
  };
  if (!writes(access)) {
    require_after(cell.writer, "read after a write");
    return add_reader(cell, stamp, thread);
  }
  for (const Stamp& reader : cell.readers) require_after(reader, "write after a read");
  cell.readers.clear();
  if (changes_value) require_after(cell.writer, "write after a write");
  // After unordered stores of one value, a reader needs to follow only one of them.
  const bool is_repeated = !stamp.coherent && unordered(cell.writer, thread) >= 0;
  cell.writer = is_repeated ? Stamp{} : stamp;
}

void History::visit(size_t index, uint64_t address, const AsyncAccess& access) {
  Cell& cell = cells_[index];
  const Stamp stamp{clocks_.now(), 1, int16_t(access.agent)}, writer = cell.writer;
  for (const int thread : access.issuers) {
    require_order(writer, thread, access.writes ? "write after a write" : "read after a write",
                  address);
    if (access.writes) {
      for (const Stamp& reader : cell.readers)
        require_order(reader, thread, "write after a read", address);
    } else if (clocks_.is_current(writer.time) &&
               clocks_.kind_of(writer.agent) == AgentKind::Thread) {
      const int author = writer.agent + std::countr_zero(writer.lanes);
      if (clocks_.is_fenced(author, writer.time, thread)) continue;
      fail(check::missing_proxy_fence,
           "thread %d wrote shared address %" PRIu64 ", and no fence.proxy.async follows that",
           author, address);
    }
  }
  if (!access.writes) return add_reader(cell, stamp, -1);
  cell.readers.clear();
  cell.writer = stamp;
}

void History::complete_copy(size_t index, int agent) {
  Stamp& writer = cells_[index].writer;
  const bool by_thread = clocks_.kind_of(agent) == AgentKind::Thread;
  const int lane = by_thread ? agent % kLanes : 0;
  writer = {clocks_.now(), lane_bit(lane), int16_t(agent - lane)};
}

}  // namespace standin
