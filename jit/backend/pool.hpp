// A caching allocator. Asking the system for memory costs more than the kernel that fills it, and
// on a GPU, freeing memory synchronises the whole device.
//
// The pool obtains large *segments* and splits them into blocks. Their total size is the *reserve*.
// A request takes the smallest free block that fits, and a freed block merges with its free
// neighbours. So memory that held tensors of one size serves any other size, and a training loop
// whose row counts vary stops allocating.
//
// A free block stays with the stream that used it, since that stream can reuse it without waiting.
// A request that its own stream cannot serve tries these in turn:
//
//   1. the free blocks of streams that have finished their work, such as destroyed ones;
//   2. a new segment, if the reserve stays within its limit of 1.5 times the peak usage;
//   3. a free block of a busy stream, which makes the two streams wait for each other;
//   4. a new segment, after releasing all the empty ones, which were too small.
//
// A request *pins* an empty segment if it takes less than a quarter of it, because the segment can
// then neither serve a large request nor be released. To avoid that, the request prefers an idle
// stream's free block in a segment that is already in use. If the reserve is over its limit, the
// pool releases the empty segment rather than pin it.
//
// On the host, idle memory is taken from the rest of the machine. So the pool *discards* the idle
// pages beyond 256 MB plus four times the memory in use: it returns them to the system, but keeps
// their addresses.
#pragma once

#include <cstddef>
#include <functional>
#include <map>
#include <set>
#include <vector>

#include "core/fork.hpp"
#include "core/numbers.hpp"
#include "espalier/core/cuda.hpp"

namespace espalier::detail::backend {

/// `ESPALIER_POOL=0` turns off caching and the rounding of sizes, for the sake of memory checkers.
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
    /// If set, returns the pages of an idle block to the system, while the addresses stay valid. It
    /// must not throw.
    std::function<void(Block)> discard = {};
    /// If true, each segment has exactly the size of the request that needed it, and only `clear`
    /// releases segments.
    bool exact = false;
  };

  explicit Pool(Supplier supplier);

  /// Returns a block of at least `bytes`, or a null block if there is no memory even after the pool
  /// has released its empty segments.
  Block take(std::size_t bytes, Stream stream = nullptr);
  /// An `exported` block may still be in use by work that the library cannot see, so it is never
  /// given to another stream.
  void give(Block block, bool exported = false) noexcept;
  /// Releases the empty segments, discards all other idle memory, and forgets the peak. False if no
  /// segment was empty.
  bool clear();
  CudaMemoryStats stats();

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
    /// For a free block, how many bytes at its start may be resident (touched and not discarded).
    u64 warm = 0;
    /// While the block is in use, this holds its node from `free_`, so that `give` never allocates.
    std::set<Key>::node_type entry;

    bool is_free() const { return entry.empty(); }
  };
  using Pieces = std::map<u64, Piece>;

  Pieces::iterator best_fit(const Key& wanted, u64 owner);
  bool would_pin(const Piece& piece, const Key& wanted) const;
  /// The streams, other than the request's, that have free blocks.
  std::vector<u64> other_streams(const Key& wanted) const;

  /// These four return a null block on failure. `take_remnant` takes a free block from another
  /// stream, but only one that pins no segment.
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

  Block carve(Pieces::iterator piece, const Key& wanted);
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
  /// Unlike `peak_`, these are never forgotten.
  u64 most_used_ = 0, most_reserved_ = 0;
};

}  // namespace espalier::detail::backend
