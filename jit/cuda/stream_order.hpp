// Makes work on one stream wait for the work on others that used the same memory.
//
// Launches do not list their buffers. Instead each word of their arguments is looked up among the
// device's buffers. A number that happens to equal an address costs at most a needless wait.
//
// Every launch takes this class's lock, so the host never waits for the GPU while it is held. A
// wait copies its events into a `Fence`, lets go of the lock, and only then blocks.
#pragma once

#include <array>
#include <cstring>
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

/// One device's. Its context must be current for all that may queue or wait.
class StreamOrder {
  /// A lane is a sequence of work that runs in order: one stream's, or several streams' in turn.
  static constexpr int kLanes = 32;
  using EventHandle = std::shared_ptr<void>;

 public:
  /// Any object, of which each 8 bytes may be a device pointer.
  struct Words {
    const void* data;
    std::size_t bytes;

    template <class Visit>
    void for_each(const Visit& visit) const {
      for (u64 at = 0, word = 0; at + sizeof word <= bytes; at += sizeof word) {
        std::memcpy(&word, static_cast<const std::byte*>(data) + at, sizeof word);
        visit(word);
      }
    }
  };

  /// A point in the work of each lane.
  class Fence {
    friend StreamOrder;
    struct Mark {
      u64 count = 0;
      /// Null until one can be recorded.
      EventHandle event;
    };
    std::array<Mark, kLanes> marks_;
  };

  /// Starts to track memory, whose first use will follow all earlier uses of the same bytes.
  /// `buffer` may be null.
  void track(const void* data, std::size_t bytes, const TrackedBuffer* buffer);
  /// The buffer has gone. Its uses are remembered for whichever buffer takes its place.
  void vacate(const void* data) noexcept;
  /// The memory has gone too.
  void forget(const void* data, std::size_t bytes) noexcept;
  void note_export(const void* data);

  /// Calls `queue`, which gives `stream` work that may read or write what `words` point into.
  template <class Queue>
  void submit(ChosenStream stream, Words words, const Queue& queue) {
    const std::lock_guard lock(mutex_);
    const int lane = prepare(stream, words);
    queue();
    note_use(lane);
  }

  /// After all the work so far, or after that which used some memory.
  Fence fence() noexcept;
  Fence fence(const void* data, std::size_t bytes) noexcept;
  /// These two give false while a capture keeps the default stream from recording an event.
  bool has_passed(Fence& fence) { return reach(fence, false); }
  bool wait_for(Fence& fence) { return reach(fence, true); }
  bool is_idle(Driver::Handle stream);
  /// Waits for one stream, and notes that its work is done.
  void synchronize(ChosenStream stream);
  /// Makes the later work on `stream` follow every use of the memory, without a wait on the host.
  /// It gives false where `wait_for` does.
  bool order_after_uses(Driver::Handle stream, const void* data, std::size_t bytes);

  struct Found {
    u64 base;
    /// Null if there is no buffer there now.
    BufferPtr buffer;
  };
  /// A capture cannot wait for work outside it, so for that the host does.
  std::vector<Found> settle(Words words);

 private:
  /// A lane's work is counted. A caller may destroy a stream, or begin to capture it, as soon as we
  /// return, so its event is recorded after each piece of work. Lane 0 is the default stream, whose
  /// event is recorded on demand, which spares a program with no other stream.
  struct Lane {
    Driver::Handle stream = nullptr;
    /// An event that a fence shares is never recorded again. The spare then takes its place.
    EventHandle event, spare;
    u64 guard = 0, last_used = 0, submitted = 0, recorded = 0, finished = 0;
    /// How much of each other lane's work this one already follows.
    std::array<u64, kLanes> followed{};
  };

  struct Use {
    int lane;
    u64 count;
    /// False if it was an earlier buffer's.
    bool by_buffer;
  };

  struct Region {
    u64 base;
    const TrackedBuffer* buffer = nullptr;
    /// The last on each lane.
    std::vector<Use> uses = {};
  };

  template <class Visit>
  void for_each_use(const void* data, std::size_t bytes, const Visit& visit);
  void split_at(u64 at);
  void find(Words words);
  int lane_of(Driver::Handle stream) const;
  int prepare(ChosenStream stream, Words words);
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
  /// By their ends. They do not overlap.
  std::map<u64, Region> regions_;
  std::vector<Region*> found_;
};

}  // namespace espalier::detail::cuda
