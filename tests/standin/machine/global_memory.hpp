// Device memory. Every allocation has a slot of the address space to itself, never used again and
// beyond what the host can address. So the host cannot dereference a device pointer, and a stray
// address names the allocation that it strayed from, even one that was freed.
#pragma once

#include <cstddef>
#include <cstdlib>
#include <map>
#include <memory>

#include "machine/kernel.hpp"
#include "standin.h"

namespace standin {

constexpr int kSlotBits = 36;
constexpr uint64_t kSlotBytes = uint64_t{1} << kSlotBits;
constexpr uint64_t kDeviceBytes = uint64_t{1} << 33, kHollowBytes = kSlotBytes / 2;

/// The first slots are the windows through which generic addresses reach the other spaces.
constexpr uint64_t kSharedWindow = uint64_t{1} << 48;
constexpr uint64_t kLocalWindow = kSharedWindow + kSlotBytes;
constexpr uint64_t kParamWindow = kLocalWindow + kSlotBytes;
constexpr uint64_t kFirstSlot = kParamWindow + kSlotBytes;

struct Allocation {
  enum Kind : uint8_t { Device, Variable, Pinned };
  /// Flags, so that the states of several bytes can be tested at once.
  enum State : uint8_t { Written = 1, WrittenByThisLaunch = 2 };

  struct Free {
    /// 0 unless it is mapped.
    uint64_t mapped_bytes;
    void operator()(void* pointer) const;
  };

  uint64_t base = 0, size = 0;
  Kind kind = Device;
  int device = 0;
  std::unique_ptr<std::byte[], Free> data;  ///< Null once freed.
  std::unique_ptr<uint8_t[], Free> states;  ///< One for each byte.

  /// What the running launch has done here.
  struct Use {
    StandinBuffer traffic{};
    uint64_t first_written = UINT64_MAX, end_written = 0;
  };
  std::unique_ptr<Use> use;

  /// Whether it starts as zeros that take no room, and its states mean nothing.
  bool hollow() const { return data.get_deleter().mapped_bytes != 0; }
  bool holds(uint64_t address, uint64_t bytes) const {
    return address - base <= size && bytes <= size - (address - base);
  }
  /// Repeats the four bytes of `pattern`. A hollow allocation takes almost no room for them.
  void fill(uint64_t offset, uint64_t bytes, uint32_t pattern);
};

/// One warp's access: `bytes` at an address for each of `lanes`.
struct Request {
  Lanes<uint64_t> addresses;
  Mask lanes;
  unsigned bytes;
  Access access;
  /// A bit for each byte of a load that the kernel discards. Compilers widen loads over padding and
  /// over their neighbours, so these may be unwritten, or be changing.
  unsigned discarded = 0;
};

class GlobalMemory {
 public:
  /// Whether new allocations of kind Device are.
  bool hollow = false;

  /// Null if the host has no room.
  Allocation* allocate(uint64_t size, Allocation::Kind kind, int device);
  void release(Allocation& allocation);
  void release_device(int device);
  /// Of kind Device, on all devices together.
  uint64_t live_bytes() const { return live_bytes_; }

  /// The allocation whose slot has this address, freed or not, or the pinned memory that has it.
  Allocation* find(uint64_t address) const;
  /// The live allocation that holds the whole range, or a fault that says why there is none.
  Allocation& holder(uint64_t address, uint64_t bytes) const;

  /// Checks and counts a warp's request, and finds each lane's bytes. `lane` follows the work, to
  /// be blamed for a fault.
  void resolve(const Request& request, int device, bool counted, Lanes<std::byte*>& bytes,
               int& lane);
  /// Likewise for one range of a bulk copy.
  std::byte* resolve_range(uint64_t address, unsigned bytes, int device, Access access);
  /// The traffic since the last call, by allocation.
  std::vector<StandinBuffer> end_launch();

 private:
  Allocation& open(uint64_t address, unsigned bytes, int device);

  std::vector<std::unique_ptr<Allocation>> slots_;
  std::map<uint64_t, std::unique_ptr<Allocation>> pinned_;
  std::vector<Allocation*> in_use_;
  uint64_t live_bytes_ = 0;
};

/// Faults if any of the range was never written.
void require_written(const Allocation& allocation, uint64_t address, uint64_t bytes);

}  // namespace standin
