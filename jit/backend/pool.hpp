// A caching allocator. Asking the system for memory costs more than the kernel that fills it, and
// on a GPU, giving memory back waits for the whole device.
//
// The pool obtains large *segments* and cuts them into blocks. A request takes the smallest free
// block that fits, and a freed block merges with its free neighbours. So memory that held tensors
// of one size serves any other size, and a training loop whose row counts vary stops allocating.
//
// A free block stays with the stream that used it, since that stream can reuse it without waiting.
// A request that its own stream cannot serve tries these in turn:
//
//   1. the free blocks of streams that have finished their work, such as destroyed ones;
//   2. a new segment, if the reserve stays within 1.5 times the peak in use;
//   3. a free block of a busy stream, which makes the two streams wait for each other;
//   4. a new segment in exchange for all the empty ones, which were too small.
//
// A request does not split an empty segment of over four times its size if an idle stream has room
// in one that is in use. Nor does it while the reserve is over its limit: the segment is released.
//
// On the host, idle memory costs the rest of the machine. So whatever is idle beyond 256 MB and
// four times the memory in use goes back to the system page by page, and the pool keeps the
// addresses.
#pragma once

#include <cstddef>
#include <functional>
#include <map>
#include <set>
#include <vector>

#include "core/fork.hpp"
#include "core/numbers.hpp"

namespace espalier::detail::backend {

/// `ESPALIER_POOL=0` keeps no memory and rounds no size up, for memory checkers.
class Pool {
 public:
  using Stream = void*;

  struct Block {
    void* data = nullptr;
    std::size_t bytes = 0;
  };

  struct Supplier {
    /// Returns null when there is no memory. It and `release` are called with no lock held.
    std::function<void*(std::size_t)> obtain;
    std::function<void(Block)> release;
    /// Whether a stream has finished all of its work. It must not wait.
    std::function<bool(Stream)> is_idle = {};
    /// If set, it drops the contents of idle memory, which stays ours. It must not throw.
    std::function<void(Block)> discard = {};
    /// If set, each segment has the size of the request that needed it, and only `clear` releases
    /// any.
    bool exact = false;
  };

  explicit Pool(Supplier supplier);

  /// At least `bytes`; null if there is no such memory even when the pool has given up its own.
  Block take(std::size_t bytes, Stream stream = nullptr);
  /// An `exported` block may still be in use by work that the library cannot see, so it passes to
  /// no other stream.
  void give(Block block, bool exported = false) noexcept;
  /// Releases the empty segments, discards all other idle memory, and forgets the peak. False if no
  /// segment was empty.
  bool clear();

 private:
  /// Orders the free blocks for a best-fit search. Small blocks have segments of their own, so that
  /// a long-lived bias does not keep a large segment from being released.
  struct Key {
    bool small;
    u64 stream, bytes, start;

    auto operator<=>(const Key&) const = default;  // NOLINT(modernize-use-nullptr): a false alarm.
  };

  struct Segment {
    Block memory;
    u64 used = 0;
  };

  struct Piece {
    Key key;
    Segment* segment;
    bool exported = false;
    /// Of a free block, the bytes at its start that may have been touched and not discarded.
    u64 warm = 0;
    /// While the block is in use, this holds its entry of `free_`, so that `give` needs no memory.
    std::set<Key>::node_type entry;

    bool is_free() const { return entry.empty(); }
  };
  using Pieces = std::map<u64, Piece>;

  Pieces::iterator best_fit(const Key& wanted, u64 owner);
  bool would_pin(const Piece& piece, const Key& wanted) const;
  /// Those that have free blocks.
  std::vector<u64> other_streams(const Key& wanted) const;

  /// These four give a null block if they fail. A remnant is a block that pins no segment.
  Block take_remnant(const Key& wanted, bool only_idle);
  Block reuse(const Key& wanted, u64 owner);
  Block take_from_others(const Key& wanted, bool only_idle);
  Block grow(const Key& wanted, u64 bytes);
  u64 next_segment(const Key& wanted, u64 released) const;
  bool is_short_of_slack(const Key& wanted) const;
  u64 limit_with(const Key& wanted) const;
  bool has_room_for(const Key& wanted) const;
  u64 release_empty_segments();
  void discard_down_to(u64 most) noexcept;

  Block cut(Pieces::iterator piece, const Key& wanted);
  void add_free(const Key& key, Segment* segment, bool exported, u64 warm);
  Pieces::iterator make_free(Pieces::iterator piece) noexcept;

  Supplier supplier_;
  bool enabled_;
  ShortMutex mutex_;
  /// Both are ordered by address.
  std::map<u64, Segment> segments_;
  Pieces pieces_;
  std::set<Key> free_;
  u64 reserved_ = 0, used_ = 0, peak_ = 0, warm_ = 0;
};

}  // namespace espalier::detail::backend
