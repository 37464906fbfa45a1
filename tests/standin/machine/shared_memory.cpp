#include "machine/shared_memory.hpp"

#include <algorithm>
#include <cinttypes>
#include <cstring>
#include <span>

#include "fault.hpp"

namespace standin {
namespace {

/// A bit for each cell of an access whose bytes are all discarded.
unsigned discarded_cells(const Request& request, unsigned granule) {
  unsigned cells = 0;
  for (unsigned cell = 0, rest = request.discarded; rest != 0; ++cell, rest >>= granule) {
    if (static_cast<unsigned>(std::countr_one(rest)) >= granule) cells |= 1U << cell;
  }
  return cells;
}

}  // namespace

SharedMemory::SharedMemory(const Kernel& kernel, uint64_t dynamic_bytes, int warps)
    : granule_bits_(std::countr_zero(kernel.shared_granule)),
      data_(round_up(kernel.dynamic_shared_start + dynamic_bytes, sizeof(Payload))),
      cells_(data_.size() >> granule_bits_),
      clocks_(warps),
      copies_(warps * kLanes) {
  std::vector<Extent> extents = kernel.shared_variables;
  extents.push_back({kernel.dynamic_shared_start, dynamic_bytes});
  for (const Extent& extent : extents) {
    const uint64_t first = round_up(extent.start, kernel.shared_granule) >> granule_bits_;
    for (uint64_t cell = first; cell < extent.end() >> granule_bits_; ++cell) {
      cells_[cell].exists = true;
    }
  }
}

// Time runs on from block to block, so the cells need no clearing.
void SharedMemory::begin_block() {
  barrier();
  block_start_ = now_;
  for (Copies& copies : copies_) copies.in_flight.clear();
}

void SharedMemory::barrier() {
  last_barrier_ = ++now_;
  if (history_) history_->clocks().sync_block();
}

void SharedMemory::sync_warp(int warp, Mask members) {
  if (history_) return history_->clocks().sync_warp(warp, members);
  WarpClock& clock = clocks_[warp];
  ++now_;
  if (members == kAllLanes) {
    clock.everyone = now_;
    return;
  }
  Lanes<uint32_t> pooled{};
  for_lanes(members, [&](int member) {
    for (int lane = 0; lane < kLanes; ++lane) {
      pooled[lane] = std::max(pooled[lane], clock.heard[member][lane]);
    }
  });
  for_lanes(members, [&](int member) { pooled[member] = now_; });
  for_lanes(members, [&](int member) { clock.heard[member] = pooled; });
}

/// Those of the visitors' lanes whose access is not ordered before `lane` of the same warp.
Mask SharedMemory::unordered_lanes(const Visitors& visitors, int warp, int lane) const {
  const WarpClock& clock = clocks_[warp];
  const Mask others = visitors.lanes & ~lane_bit(lane);
  if (others == 0 || visitors.time < clock.everyone) return 0;
  return others & lanes_where([&](int other) { return visitors.time >= clock.heard[lane][other]; });
}

inline void SharedMemory::require_ordered(const Visitors& earlier, const Visit& visit,
                                          const char* hazard) const {
  if (!is_recent(earlier)) return;
  int rival = earlier.warp * kLanes;
  if (earlier.warp != visit.warp) {
    rival += std::countr_zero(earlier.lanes);
  } else if (earlier.other_warp >= 0) {
    rival = earlier.other_warp * kLanes + earlier.other_lane;
  } else if (const Mask lanes = unordered_lanes(earlier, visit.warp, visit.lane)) {
    rival += std::countr_zero(lanes);
  } else {
    return;
  }
  fail(check::shared_race, "%s by thread %d at shared address %" PRIu64 ", with no barrier between",
       hazard, rival, visit.address);
}

inline void SharedMemory::record(Visitors& visitors, int warp, int lane) const {
  if (!is_recent(visitors)) {
    visitors = {now_, lane_bit(lane), static_cast<int8_t>(warp)};
  } else if (visitors.warp != warp) {
    visitors.other_warp = static_cast<int8_t>(warp);
    visitors.other_lane = static_cast<int8_t>(lane);
  } else if (visitors.time == now_) {
    visitors.lanes |= lane_bit(lane);
  } else {
    // Whatever follows this access also follows those that precede it, so they can be forgotten.
    // If any remain, the earlier time stays: it can hide a race, but never invent one.
    const Mask remaining = unordered_lanes(visitors, warp, lane);
    if (remaining == 0) visitors.time = now_;
    visitors.lanes = remaining | lane_bit(lane);
  }
}

void SharedMemory::refuse(const Cell& cell, uint64_t address) const {
  if (!cell.exists) {
    fail(check::out_of_bounds, "shared address %" PRIu64 " is in no variable", address);
  }
  if (cell.in_flight >= block_start_) {
    fail(check::copy_in_flight, "a cp.async to shared address %" PRIu64 " has not been awaited",
         address);
  }
  fail(check::never_written, "read of shared address %" PRIu64, address);
}

inline void SharedMemory::visit_cell(size_t index, const Visit& visit, Access access,
                                     bool changes_value) {
  Cell& cell = cells_[index];
  const bool usable = reads(access) ? cell.written >= block_start_ : cell.exists;
  if (!usable || cell.in_flight >= block_start_) refuse(cell, visit.address);

  const auto require_after = [&](const auto& history) {
    if (!writes(access)) return require_ordered(history.writers, visit, "read after a write");
    require_ordered(history.readers, visit, "write after a read");
    if (changes_value) require_ordered(history.writers, visit, "write after a write");
  };
  const auto join = [&](auto& history) {
    record(writes(access) ? history.writers : history.readers, visit.warp, visit.lane);
  };
  if (history_) [[unlikely]] {
    history_->visit(index, visit.address, visit.warp * kLanes + visit.lane, access, changes_value);
  } else if (is_coherent(access)) {
    require_after(cell);
    join(coherent_cells_[index]);
  } else {
    require_after(cell);
    if (!coherent_cells_.empty()) require_after(coherent_cells_[index]);
    join(cell);
  }
  if (writes(access)) cell.written = now_;
  if (access == Access::AsyncStore) cell.in_flight = now_;
}

/// The commonest access: a load of what was written before the last barrier. Lanes with the same
/// address go together. Returns the lanes that need the full treatment.
Mask SharedMemory::read_settled(const Request& request, int warp, Lanes<std::byte*>& bytes) {
  const uint32_t now = now_, barrier = last_barrier_, start = block_start_;
  const int granule_bits = granule_bits_;
  const unsigned count = request.bytes >> granule_bits;
  Lanes<uint32_t> addresses;
  for (int lane = 0; lane < kLanes; ++lane) {
    addresses[lane] = request.addresses[lane];
    bytes[lane] = data_.data() + std::min<size_t>(addresses[lane], data_.size());
  }
  for (Mask rest = request.lanes; rest != 0;) {
    const int leader = std::countr_zero(rest);
    const uint32_t address = addresses[leader];
    if (address >= data_.size()) return rest;
    const Mask alike = rest & lanes_where([&](int lane) { return addresses[lane] == address; });
    for (Cell& cell : std::span(&cells_[address >> granule_bits], count)) {
      if (cell.written < start || cell.written >= barrier || cell.in_flight >= start) return rest;
      Visitors& readers = cell.readers;
      if (readers.time < barrier) {
        readers = {now, alike, static_cast<int8_t>(warp)};
      } else if (readers.warp != warp) {
        readers.other_warp = static_cast<int8_t>(warp);
        readers.other_lane = static_cast<int8_t>(leader);
      } else if (readers.time == now) {
        readers.lanes |= alike;
      } else {
        return rest;
      }
    }
    rest &= ~alike;
  }
  return 0;
}

void SharedMemory::resolve(const Request& request, int warp, const Lanes<Payload>* payloads,
                           Lanes<std::byte*>& bytes, int& lane) {
  const unsigned size = request.bytes, cells = size >> granule_bits_;
  const Access access = request.access;
  if (is_coherent(access)) coherent_cells_.resize(cells_.size());
  const unsigned skipped = discarded_cells(request, 1U << granule_bits_);
  const bool plain_load = access == Access::Load && coherent_cells_.empty() && !history_;
  for_lanes(plain_load ? read_settled(request, warp, bytes) : request.lanes, [&](int next) {
    lane = next;
    const Visit visit{warp, next, request.addresses[next]};
    if (visit.address >= data_.size()) refuse({}, visit.address);
    std::byte* data = bytes[next] = &data_[visit.address];
    const size_t first = visit.address >> granule_bits_;

    const bool changes = !payloads || std::memcmp(data, &(*payloads)[next], size) != 0;
    for (unsigned cell = 0; cell < cells; ++cell) {
      if ((skipped >> cell & 1) == 0) visit_cell(first + cell, visit, access, changes);
    }
    if (payloads) std::memcpy(data, &(*payloads)[next], size);
    if (access == Access::AsyncStore) {
      Copies& copies = copies_[warp * kLanes + next];
      copies.in_flight.push_back({static_cast<uint32_t>(visit.address), size, copies.groups});
    }
  });
}

// The copy counts as written now, so a barrier before the wait publishes nothing.
void SharedMemory::complete(const Copies::Copy& copy, int thread, int agent) {
  const size_t first = copy.address >> granule_bits_;
  for (size_t index = first; index < first + (copy.bytes >> granule_bits_); ++index) {
    Cell& cell = cells_[index];
    cell.in_flight = 0;
    cell.written = now_;
    cell.writers = {now_, lane_bit(thread % kLanes), static_cast<int8_t>(thread / kLanes)};
    if (history_) history_->complete_copy(index, agent);
  }
}

void SharedMemory::await_copies(int thread, uint32_t groups_left) {
  Copies& copies = copies_[thread];
  auto copy = copies.in_flight.begin();
  for (; copy != copies.in_flight.end() && copy->group + groups_left < copies.groups; ++copy)
    complete(*copy, thread, thread);
  copies.in_flight.erase(copies.in_flight.begin(), copy);
}

void SharedMemory::hand_over_copies(int thread, int agent) {
  for (const Copies::Copy& copy : copies_[thread].in_flight) complete(copy, thread, agent);
  copies_[thread].in_flight.clear();
}

std::byte* SharedMemory::async_chunk(uint32_t address, const AsyncAccess& access) {
  if (address >= data_.size()) refuse({}, address);
  const size_t first = address >> granule_bits_;
  for (size_t index = first; index < first + (sizeof(Payload) >> granule_bits_); ++index) {
    Cell& cell = cells_[index];
    const bool usable = access.writes ? cell.exists : cell.written >= block_start_;
    if (!usable || cell.in_flight >= block_start_) refuse(cell, address);
    history_->visit(index, address, access);
    if (access.writes) cell.written = now_;
  }
  return &data_[address];
}

}  // namespace standin
