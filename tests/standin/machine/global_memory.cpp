#include "machine/global_memory.hpp"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cinttypes>
#include <cstring>
#include <vector>

#include "fault.hpp"

namespace standin {
namespace {

/// Room for underruns, and no more alignment than cuMemAlloc's 256 bytes.
constexpr uint64_t kOffsetInSlot = kSlotBytes / 4 + 256;
constexpr uint64_t kSectorBytes = 32;

std::string describe(const Allocation& allocation, uint64_t address, uint64_t bytes) {
  return format(
      "%" PRIu64 " bytes at offset %" PRId64 " of the %" PRIu64 "-byte allocation at 0x%" PRIx64,
      bytes, static_cast<int64_t>(address - allocation.base), allocation.size, allocation.base);
}

/// Tests and sets the states of an access's bytes a word at a time.
template <class Word>
void update_states(const Allocation& allocation, uint64_t address, unsigned bytes, Access access) {
  constexpr Word ones = static_cast<Word>(~Word{0}) / 0xff;
  constexpr Word written = ones * Allocation::Written;
  constexpr Word fresh = ones * Allocation::WrittenByThisLaunch;
  auto* words = reinterpret_cast<Word*>(&allocation.states[address - allocation.base]);
  for (Word* word = words; word != words + bytes / sizeof(Word); ++word) {
    if (reads(access) && (*word & written) != written) require_written(allocation, address, bytes);
    if (access == Access::ReadOnlyLoad && (*word & fresh) != 0) {
      fail(check::stale_read, "ld.global.nc of %s, which this launch wrote",
           describe(allocation, address, bytes).c_str());
    }
    if (writes(access)) *word = written | fresh;
  }
}

void update_states(const Allocation& allocation, uint64_t address, unsigned bytes, Access access) {
  if (allocation.hollow()) return;
  if (bytes % 8 == 0) return update_states<uint64_t>(allocation, address, bytes, access);
  if (bytes == 4) return update_states<uint32_t>(allocation, address, bytes, access);
  update_states<uint8_t>(allocation, address, bytes, access);
}

StandinTraffic& traffic_for(StandinBuffer& buffer, Access access) {
  if (access == Access::Atomic) return buffer.atomics;
  return writes(access) ? buffer.stores : buffer.loads;
}

/// The sectors of one request. An aligned access lies within a single one.
class SectorSet {
 public:
  bool insert(uint64_t address) {
    const uint64_t sector = address / kSectorBytes;
    // Addresses mostly rise with the lane, which spares the search.
    if (sector <= highest_) {
      for (int index = count_; index-- > 0;) {
        if (sectors_[index] == sector) return false;
      }
    }
    highest_ = std::max(highest_, sector);
    sectors_[count_++] = sector;
    return true;
  }

 private:
  Lanes<uint64_t> sectors_;
  uint64_t highest_ = 0;
  int count_ = 0;
};

template <class T>
std::unique_ptr<T[], Allocation::Free> untouched_pages(uint64_t size) {
  void* pages = ::mmap(nullptr, size, PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  return {pages != MAP_FAILED ? static_cast<T*>(pages) : nullptr, Allocation::Free{size}};
}

}  // namespace

void Allocation::Free::operator()(void* pointer) const {
  if (mapped_bytes == 0) return std::free(pointer);
  ::munmap(pointer, mapped_bytes);
}

void Allocation::fill(uint64_t offset, uint64_t bytes, uint32_t pattern) {
  const auto write = [&](uint64_t from, uint64_t to) {
    for (; from < to; ++from) data[from] = static_cast<std::byte>(pattern >> from % 4 * 8);
  };
  constexpr uint64_t kChunk = uint64_t{1} << 22;
  const uint64_t end = offset + bytes;
  uint64_t next = round_up(offset, kChunk);
  if (!hollow()) std::memset(&states[offset], Written, bytes);
  if (!hollow() || next + kChunk > end) return write(offset, end);

  // All the whole chunks map one file, and a page is copied only when it is written.
  write(offset, next);
  const int file = memfd_create("pattern", MFD_CLOEXEC);
  const std::vector chunk(kChunk / 4, pattern);
  bool mapped = ::write(file, chunk.data(), kChunk) == kChunk;
  for (; mapped && next + kChunk <= end; next += kChunk) {
    mapped = mmap(&data[next], kChunk, PROT_READ | PROT_WRITE,
                  MAP_PRIVATE | MAP_FIXED | MAP_NORESERVE, file, 0) != MAP_FAILED;
  }
  close(file);
  if (!mapped) fail(check::not_supported, "the host cannot map %" PRIu64 " bytes", bytes);
  write(next, end);
}

void require_written(const Allocation& allocation, uint64_t address, uint64_t bytes) {
  if (allocation.hollow()) return;
  const uint8_t* states = &allocation.states[address - allocation.base];
  if (const void* gap = std::memchr(states, 0, bytes)) {
    fail(check::never_written, "read of %s; nothing wrote offset %td",
         describe(allocation, address, bytes).c_str(),
         static_cast<const uint8_t*>(gap) - allocation.states.get());
  }
}

Allocation* GlobalMemory::allocate(uint64_t size, Allocation::Kind kind, int device) {
  const bool is_hollow = hollow && kind == Allocation::Device;
  if (size > (is_hollow ? kHollowBytes : kDeviceBytes)) return nullptr;
  auto allocation = std::make_unique<Allocation>(Allocation{0, size, kind, device});
  if (is_hollow) {
    allocation->data = untouched_pages<std::byte>(size);
    allocation->states = untouched_pages<uint8_t>(size);
  } else {
    allocation->data.reset(static_cast<std::byte*>(std::aligned_alloc(256, round_up(size, 256))));
    allocation->states.reset(static_cast<uint8_t*>(std::calloc(size, 1)));
  }
  if (!allocation->data || !allocation->states) return nullptr;
  if (kind == Allocation::Device) {
    live_bytes_ += size;
  } else {
    // Variables start as zero, and the host's writes to pinned memory cannot be seen.
    std::memset(allocation->data.get(), kind == Allocation::Pinned ? 0xff : 0, size);
    std::memset(allocation->states.get(), Allocation::Written, size);
  }
  if (kind == Allocation::Pinned) {
    const uint64_t base = allocation->base = reinterpret_cast<uint64_t>(allocation->data.get());
    return (pinned_[base] = std::move(allocation)).get();
  }
  allocation->base = kFirstSlot + slots_.size() * kSlotBytes + kOffsetInSlot;
  return slots_.emplace_back(std::move(allocation)).get();
}

void GlobalMemory::release(Allocation& allocation) {
  if (allocation.kind == Allocation::Device) live_bytes_ -= allocation.size;
  allocation.data.reset();
  allocation.states.reset();
  if (allocation.kind == Allocation::Pinned) pinned_.erase(uint64_t{allocation.base});
}

void GlobalMemory::release_device(int device) {
  for (const auto& allocation : slots_) {
    if (allocation->device == device && allocation->data) release(*allocation);
  }
  std::erase_if(pinned_, [&](const auto& entry) { return entry.second->device == device; });
}

Allocation* GlobalMemory::find(uint64_t address) const {
  const uint64_t slot = (address - kFirstSlot) >> kSlotBits;
  if (slot < slots_.size()) return slots_[slot].get();
  auto after = pinned_.upper_bound(address);
  if (after == pinned_.begin()) return nullptr;
  Allocation* pinned = (--after)->second.get();
  return pinned->holds(address, 1) ? pinned : nullptr;
}

Allocation& GlobalMemory::holder(uint64_t address, uint64_t bytes) const {
  Allocation* allocation = find(address);
  if (!allocation) fail(check::out_of_bounds, "0x%" PRIx64 " is not a device address", address);
  if (!allocation->data || !allocation->holds(address, bytes)) {
    fail(allocation->data ? check::out_of_bounds : check::use_after_free, "%s",
         describe(*allocation, address, bytes).c_str());
  }
  return *allocation;
}

Allocation& GlobalMemory::open(uint64_t address, unsigned bytes, int device) {
  Allocation& allocation = holder(address, bytes);
  if (allocation.device != device && allocation.kind != Allocation::Pinned) {
    fail(check::wrong_device, "%s, which is on device %d",
         describe(allocation, address, bytes).c_str(), allocation.device);
  }
  if (!allocation.use) {
    allocation.use = std::make_unique<Allocation::Use>();
    allocation.use->traffic = {allocation.base, allocation.size};
    in_use_.push_back(&allocation);
  }
  return allocation;
}

void GlobalMemory::resolve(const Request& request, int device, bool counted,
                           Lanes<std::byte*>& bytes, int& lane) {
  const unsigned size = request.bytes;
  const Access access = request.access;
  SectorSet sectors;
  // Each turn takes a run of lanes that fall in one allocation, which is nearly always all of them.
  for (Mask rest = request.lanes; rest != 0;) {
    lane = std::countr_zero(rest);
    const Allocation& allocation = open(request.addresses[lane], size, device);
    const uint64_t base = allocation.base, last_offset = allocation.size - size;
    Allocation::Use use = *allocation.use;
    StandinTraffic traffic{};
    for (; rest != 0; rest &= rest - 1) {
      const int next = lane = std::countr_zero(rest);
      const uint64_t address = request.addresses[next], offset = address - base;
      if (offset > last_offset) break;
      if (request.discarded == 0) {
        update_states(allocation, address, size, access);
      } else {
        for_lanes(~request.discarded & ((1U << size) - 1),
                  [&](int byte) { update_states(allocation, address + byte, 1, access); });
      }
      bytes[next] = &allocation.data[offset];
      traffic.bytes += size;
      traffic.sectors += sectors.insert(address);
      use.first_written = std::min(use.first_written, offset);
      use.end_written = std::max(use.end_written, offset + size);
    }
    if (writes(access)) *allocation.use = use;
    if (counted) {
      StandinTraffic& total = traffic_for(allocation.use->traffic, access);
      total.bytes += traffic.bytes;
      total.sectors += traffic.sectors;
    }
  }
}

std::byte* GlobalMemory::resolve_range(uint64_t address, unsigned bytes, int device,
                                       Access access) {
  const Allocation& allocation = open(address, bytes, device);
  const uint64_t offset = address - allocation.base;
  Allocation::Use& use = *allocation.use;
  if (writes(access)) {
    std::memset(&allocation.states[offset], Allocation::Written | Allocation::WrittenByThisLaunch,
                bytes);
    use.first_written = std::min(use.first_written, offset);
    use.end_written = std::max(use.end_written, offset + bytes);
  } else {
    require_written(allocation, address, bytes);
  }
  StandinTraffic& traffic = traffic_for(use.traffic, access);
  traffic.bytes += bytes;
  traffic.sectors += (address + bytes - 1) / 32 - address / 32 + 1;
  return &allocation.data[offset];
}

std::vector<StandinBuffer> GlobalMemory::end_launch() {
  std::vector<StandinBuffer> buffers;
  for (Allocation* allocation : in_use_) {
    const auto [traffic, first, end] = *allocation->use;
    uint8_t* states = allocation->states.get();
    if (!allocation->hollow()) {
      for (uint64_t offset = first; offset < end; ++offset) states[offset] &= Allocation::Written;
    }
    if (traffic.loads.bytes + traffic.stores.bytes + traffic.atomics.bytes != 0) {
      buffers.push_back(traffic);
    }
    allocation->use.reset();
  }
  in_use_.clear();
  std::sort(buffers.begin(), buffers.end(), [](auto& a, auto& b) { return a.base < b.base; });
  return buffers;
}

}  // namespace standin
