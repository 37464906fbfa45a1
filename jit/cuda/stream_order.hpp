// Makes work on one stream wait for earlier work on other streams that used the same memory.
//
// Each stream maps to a *lane*, which numbers the work submitted to it. Each tracked *region* of
// memory records the number of its last use on each lane. Before a launch, its stream waits for the
// event of every other lane that has an unfinished use of one of the launch's regions.
//
// Each launch and each copy lists the buffers that it uses, by an address within each.
//
// Every launch takes this class's lock, so the host must never wait for the GPU while holding it. A
// wait copies its events into a `Fence`, releases the lock, and only then blocks.
#pragma once

#include <array>
#include <map>
#include <mutex>
#include <vector>

#include "core/buffer.hpp"
#include "cuda/context.hpp"

namespace espalier::detail::cuda {

/// A buffer that can be found by its address.
struct TrackedBuffer : Buffer, std::enable_shared_from_this<TrackedBuffer> {
  /// Whether code outside the library has been given its address.
  mutable std::atomic<bool> exported{false};
};

/// There is one for each device. Its context must be current for any call that may queue or wait.
class StreamOrder {
  /// A lane's work runs in order. With more streams than lanes, a lane serves several in
  /// succession.
  static constexpr int kLanes = 32;
  using EventHandle = std::shared_ptr<void>;

 public:
  /// A point in the work of each lane.
  class Fence {
    friend StreamOrder;
    struct Mark {
      u64 count = 0;
      /// Null until an event can be recorded, which a capture may prevent.
      EventHandle event;
    };
    std::array<Mark, kLanes> marks_;
  };

  /// Starts to track memory, whose first use will follow all earlier uses of the same bytes.
  /// `buffer` may be null.
  void track(const void* data, std::size_t bytes, const TrackedBuffer* buffer);
  /// Called when a buffer is destroyed. Its uses are remembered for the next buffer in that memory.
  void vacate(const void* data) noexcept;
  /// Stops tracking memory that is about to be freed or recycled.
  void forget(const void* data, std::size_t bytes) noexcept;
  void note_export(const void* data);

  /// Calls `queue`, which queues work on `stream` that may read or write any memory that `words`
  /// points into. The stream first waits for other streams' uses of that memory.
  template <class Queue>
  void submit(ChosenStream stream, BufferUses buffers, const Queue& queue) {
    const std::lock_guard lock(mutex_);
    const int lane = prepare(stream, buffers);
    queue();
    note_use(lane);
  }

  /// A fence after all the work queued so far, or only after the work that used the given memory.
  Fence fence() noexcept;
  Fence fence(const void* data, std::size_t bytes) noexcept;
  /// `has_passed` polls and `wait_for` blocks. Both return false while a capture prevents recording
  /// an event on the default stream.
  bool has_passed(Fence& fence) { return reach(fence, false); }
  bool wait_for(Fence& fence) { return reach(fence, true); }
  bool is_idle(Driver::Handle stream);
  /// Waits for one stream, and notes that its work is done.
  void synchronize(ChosenStream stream);
  /// Makes later work on `stream` wait for every use of the memory, without blocking the host.
  /// Returns false in the same case as `wait_for`.
  bool order_after_uses(Driver::Handle stream, const void* data, std::size_t bytes);

  struct Found {
    u64 base;
    /// Null if there is no buffer there now.
    BufferPtr buffer;
  };
  /// Blocks until all earlier uses of the memory that `words` points into have finished, and
  /// returns its regions. A capturing stream cannot wait for work outside the capture, so the host
  /// does.
  std::vector<Found> settle(BufferUses buffers);

 private:
  /// The caller may destroy a stream, or begin to capture it, as soon as we return, so a lane's
  /// event is recorded after every submission. Lane 0 is the default stream. Its event is recorded
  /// only on demand, so that a program with no other stream does not pay for events.
  struct Lane {
    Driver::Handle stream = nullptr;
    /// An event that a `Fence` holds must not be recorded again, so `spare` then replaces it.
    EventHandle event, spare;
    /// `guard` identifies the `CudaStreamGuard` of the last use. The last three count the work that
    /// has been queued, that `event` covers, and that is known to be complete.
    u64 guard = 0, last_used = 0, submitted = 0, recorded = 0, finished = 0;
    /// How much of each other lane's work this lane has already waited for.
    std::array<u64, kLanes> followed{};
  };

  struct Use {
    int lane;
    u64 count;
    /// False if the use was inherited from an earlier buffer in the same memory.
    bool by_buffer;
  };

  struct Region {
    u64 base;
    const TrackedBuffer* buffer = nullptr;
    /// The last use on each lane.
    std::vector<Use> uses = {};
  };

  template <class Visit>
  void for_each_use(const void* data, std::size_t bytes, const Visit& visit);
  void split_at(u64 at);
  void find(BufferUses buffers);
  int lane_of(Driver::Handle stream) const;
  int prepare(ChosenStream stream, BufferUses buffers);
  void note_use(int lane);
  static void make_spare(Lane& lane);
  static void record(Lane& lane);
  bool has_event(int lane, u64 count);
  void follow(int lane, const Use& use);
  void add(Fence& fence, int lane, u64 count) noexcept;
  bool reach(Fence& fence, bool blocking);

  std::mutex mutex_;
  std::array<Lane, kLanes> lanes_;
  u64 clock_ = 0;
  /// Keyed by end address. Regions do not overlap.
  std::map<u64, Region> regions_;
  /// The regions of the latest list of buffers, and whether each is written.
  std::vector<std::pair<Region*, bool>> found_;
};

}  // namespace espalier::detail::cuda
