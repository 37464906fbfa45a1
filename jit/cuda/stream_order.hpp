// Makes work on one stream wait for the work on others that used the same memory.
//
// Launches do not list their buffers. Instead each word of their arguments is looked up among the
// device's allocations. A number that happens to equal an address costs at most a needless wait.
#pragma once

#include <map>
#include <mutex>
#include <vector>

#include "cuda/context.hpp"
#include "ir/buffer.hpp"

namespace espalier::detail {

/// A buffer that can be found by its address.
struct Tenant : Buffer, std::enable_shared_from_this<Tenant> {};

/// One device's. Its context must be current for all that may queue or wait.
class StreamOrder {
 public:
  /// Any object, of which each 8 bytes may be a device pointer.
  struct Words {
    const void* data;
    std::size_t bytes;
  };

  /// Memory is known from `add` to `remove`, and buffers take turns in it. `tenant` may be null.
  void add(void* data, std::size_t bytes);
  void set_tenant(void* data, const Tenant* tenant);
  /// Waits on the host for the memory's uses, but those on the stream `*spared`. If it cannot do so
  /// yet, it gives false, and the memory stays known.
  bool remove(void* data, const Driver::Handle* spared);

  /// Calls `queue`, which gives `stream` work that may read or write what `words` point into.
  template <class Queue>
  void submit(ChosenStream stream, Words words, const Queue& queue) {
    const std::lock_guard lock(mutex_);
    Lane& lane = prepare(stream, words);
    queue();
    note_use(lane);
  }

  struct Found {
    u64 base;
    /// Null if there is no buffer there now.
    BufferPtr tenant;
  };
  /// A capture cannot wait for work outside it, so for that the host does.
  std::vector<Found> settle(Words words);

 private:
  /// A stream's work is counted. A caller may destroy a stream, or begin to capture it, as soon as
  /// we return, so its event is recorded after each piece of work. The default stream's is recorded
  /// on demand, which spares a program with no other stream.
  struct Lane {
    Driver::Handle stream = nullptr, event = nullptr;
    u64 guard = 0, submitted = 0, recorded = 0, finished = 0;
    /// How much of each other lane's work this one already follows.
    std::map<const Lane*, u64> followed;
  };

  struct Use {
    Lane* lane;
    u64 count;
    bool by_tenant;
  };

  struct Region {
    u64 base, bytes;
    const Tenant* tenant = nullptr;
    /// The last on each lane.
    std::vector<Use> uses = {};
  };

  void find(Words words);
  Lane& prepare(ChosenStream stream, Words words);
  void note_use(Lane& lane);
  static void record(Lane& lane);
  static bool has_event(const Use& use);
  static void follow(Lane& lane, const Use& use);
  static bool finish(const Use& use);

  std::mutex mutex_;
  std::map<Driver::Handle, Lane> lanes_;
  /// By their ends.
  std::map<u64, Region> regions_;
  std::vector<Region*> found_;
};

}  // namespace espalier::detail
