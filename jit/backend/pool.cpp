#include "backend/pool.hpp"

#include <algorithm>
#include <utility>
#include <vector>

#include "core/text.hpp"

namespace espalier::detail::backend {
namespace {

constexpr u64 kLargeBlock = 256 << 10, kSmallestSegment = 2 << 20;
/// A reserve of up to this size is allowed whatever the peak.
constexpr u64 kAlwaysAllowed = 8 << 20;
/// This much idle memory is never discarded.
constexpr u64 kAlwaysWarm = 256 << 20;

}  // namespace

Pool::Pool(Supplier supplier)
    : supplier_(std::move(supplier)), enabled_(environment("ESPALIER_POOL") != "0") {}

Pool::Block Pool::take(std::size_t bytes, Stream stream) {
  if (!enabled_) return {supplier_.obtain(bytes), bytes};
  // Large blocks are page-aligned to avoid 4K aliasing, in which a CPU mistakes a kernel's loads
  // for its recent stores.
  const u64 rounded = round_up(i64(bytes), bytes < kLargeBlock ? 512 : 4096);
  const Key wanted{bytes < kLargeBlock && !supplier_.exact, address(stream), rounded, 0};

  std::unique_lock lock(mutex_);
  if (is_short_of_slack(wanted)) {
    const u64 generous = next_segment(wanted, 0);
    lock.unlock();
    if (const Block fresh = grow(wanted, generous); fresh.data != nullptr) return fresh;
    lock.lock();
  }
  const auto own = best_fit(wanted, wanted.stream);
  if (own != pieces_.end() && !would_pin(own->second, wanted)) return carve(own, wanted);
  if (own != pieces_.end()) {
    const bool over_limit = reserved_ > limit_with(wanted);
    if (const Block other = take_remnant(wanted, !over_limit); other.data != nullptr) return other;
    if (!over_limit) return carve(own, wanted);
  } else if (const Block idle = take_from_others(wanted, true); idle.data != nullptr) {
    return idle;
  }
  u64 released = 0;
  if (!supplier_.exact && !has_room_for(wanted)) {
    const Block shared = own == pieces_.end() ? take_from_others(wanted, false) : Block{};
    if (shared.data != nullptr) return shared;
    lock.unlock();
    released = release_empty_segments();
    lock.lock();
  }
  const u64 generous = next_segment(wanted, released);
  lock.unlock();
  if (const Block fresh = grow(wanted, generous); fresh.data != nullptr) return fresh;

  release_empty_segments();
  if (const Block fresh = grow(wanted, rounded); fresh.data != nullptr) return fresh;
  lock.lock();
  return take_from_others(wanted, false);
}

void Pool::give(Block block, bool exported) noexcept {
  if (!enabled_) return supplier_.release(block);
  const std::lock_guard lock(mutex_);
  const auto piece = pieces_.find(address(block.data));
  used_ -= block.bytes;
  piece->second.segment->used -= block.bytes;
  piece->second.exported = exported;
  warm_ += piece->second.warm = block.bytes;
  make_free(piece);
  discard_down_to(kAlwaysWarm + 4 * used_);
}

bool Pool::clear() {
  const bool any = release_empty_segments() > 0;
  const std::lock_guard lock(mutex_);
  discard_down_to(0);
  peak_ = used_;
  return any;
}

CudaMemoryStats Pool::stats() {
  const std::lock_guard lock(mutex_);
  return {used_, most_used_, reserved_, most_reserved_};
}

Pool::Pieces::iterator Pool::best_fit(const Key& wanted, u64 owner) {
  for (auto next = free_.lower_bound({wanted.small, owner, wanted.bytes, 0});
       next != free_.end() && next->small == wanted.small && next->stream == owner; ++next) {
    const auto piece = pieces_.find(next->start);
    if (owner == wanted.stream || !piece->second.exported) return piece;
  }
  return pieces_.end();
}

Pool::Block Pool::reuse(const Key& wanted, u64 owner) {
  const auto piece = best_fit(wanted, owner);
  return piece != pieces_.end() ? carve(piece, wanted) : Block{};
}

// A long-lived block in a much larger segment would stop that segment from serving its next large
// request, and from being released.
bool Pool::would_pin(const Piece& piece, const Key& wanted) const {
  return !supplier_.exact && !wanted.small && piece.segment->used == 0 &&
         piece.key.bytes / 4 > wanted.bytes;
}

std::vector<u64> Pool::other_streams(const Key& wanted) const {
  std::vector<u64> streams;
  for (auto next = free_.lower_bound({wanted.small, 0, 0, 0});
       next != free_.end() && next->small == wanted.small;
       next = free_.upper_bound({wanted.small, next->stream, UINT64_MAX, 0})) {
    if (next->stream != wanted.stream) streams.push_back(next->stream);
  }
  return streams;
}

Pool::Block Pool::take_remnant(const Key& wanted, bool only_idle) {
  for (const u64 stream : other_streams(wanted)) {
    const auto piece = best_fit(wanted, stream);
    if (piece == pieces_.end() || would_pin(piece->second, wanted)) continue;
    if (!only_idle || supplier_.is_idle(reinterpret_cast<Stream>(stream)))
      return carve(piece, wanted);
  }
  return {};
}

// Takes only what the request needs where it can, so that a stream that is merely pausing keeps
// memory of its own.
Pool::Block Pool::take_from_others(const Key& wanted, bool only_idle) {
  std::vector<u64> donors;
  for (const u64 stream : other_streams(wanted)) {
    if (only_idle && !supplier_.is_idle(reinterpret_cast<Stream>(stream))) continue;
    if (const Block block = reuse(wanted, stream); block.data != nullptr) return block;
    donors.push_back(stream);
  }
  if (donors.empty()) return {};

  // No one block is large enough, but neighbours merge once they belong to the same stream.
  for (auto piece = pieces_.begin(); piece != pieces_.end(); ++piece) {
    Piece& other = piece->second;
    if (other.is_free() && !other.exported && other.key.small == wanted.small &&
        std::ranges::count(donors, other.key.stream) > 0) {
      other.entry = free_.extract(other.key);
      other.key.stream = wanted.stream;
      piece = make_free(piece);
    }
  }
  return reuse(wanted, wanted.stream);
}

Pool::Block Pool::grow(const Key& wanted, u64 bytes) {
  const Block memory{supplier_.obtain(bytes), bytes};
  if (memory.data == nullptr) return {};
  const u64 start = address(memory.data);
  std::unique_lock lock(mutex_);
  try {
    Segment& segment = segments_.emplace(start, Segment{memory}).first->second;
    add_free({wanted.small, wanted.stream, bytes, start}, &segment, false, 0);
  } catch (const std::bad_alloc&) {
    segments_.erase(start);
    lock.unlock();
    supplier_.release(memory);
    throw;
  }
  reserved_ += bytes;
  return carve(pieces_.find(start), wanted);
}

u64 Pool::limit_with(const Key& wanted) const {
  const u64 peak = std::max(peak_, used_ + wanted.bytes);
  return std::max(peak + peak / 2, kAlwaysAllowed);
}

bool Pool::has_room_for(const Key& wanted) const {
  return reserved_ + std::max(wanted.bytes, kSmallestSegment) <= limit_with(wanted);
}

// A later training step may fragment memory more than this one. So while many blocks are raising
// the peak, the pool grows before it has to, and that later step needs no allocation.
bool Pool::is_short_of_slack(const Key& wanted) const {
  const u64 used = used_ + wanted.bytes;
  return !supplier_.exact && !wanted.small && used > peak_ && 8 * wanted.bytes < used &&
         reserved_ < used + used / 7;
}

// The reserve grows by a quarter at a time, so that a segment holds many tensors. It stops at 1.4
// times the peak, short of the limit, to leave room for the segments of small blocks.
u64 Pool::next_segment(const Key& wanted, u64 released) const {
  if (supplier_.exact) return wanted.bytes;
  if (wanted.small) return kSmallestSegment;
  const u64 aim = std::max(peak_, used_ + wanted.bytes) / 5 * 7;
  const u64 ahead = std::min(released + reserved_ / 4, aim - std::min(aim, reserved_));
  return std::max(wanted.bytes, ahead / kSmallestSegment * kSmallestSegment);
}

u64 Pool::release_empty_segments() {
  std::map<u64, Segment> empty;
  std::unique_lock lock(mutex_);
  for (auto next = segments_.begin(); next != segments_.end();) {
    const auto& [start, segment] = *next;
    if (segment.used > 0) {
      ++next;
      continue;
    }
    for (auto piece = pieces_.find(start);
         piece != pieces_.end() && piece->second.segment == &segment;) {
      warm_ -= piece->second.warm;
      free_.erase(piece->second.key);
      piece = pieces_.erase(piece);
    }
    reserved_ -= segment.memory.bytes;
    empty.insert(segments_.extract(next++));
  }
  lock.unlock();

  u64 released = 0;
  for (const auto& [start, segment] : empty) {
    supplier_.release(segment.memory);
    released += segment.memory.bytes;
  }
  return released;
}

// Discards from the ends of the largest free blocks first. Those bytes are the last to be reused,
// because a request takes the start of the smallest block that fits.
void Pool::discard_down_to(u64 most) noexcept {
  if (!supplier_.discard) return;
  for (const bool small : {false, true}) {
    for (auto next = free_.rbegin(); warm_ > most && next != free_.rend(); ++next) {
      if (next->small != small) continue;
      u64& warm = pieces_.find(next->start)->second.warm;
      const u64 excess = std::min(warm, warm_ - most);
      warm -= excess;
      warm_ -= excess;
      if (excess > 0) supplier_.discard({reinterpret_cast<void*>(next->start + warm), excess});
    }
  }
}

// Allocates the start of a free block. The remainder stays free.
Pool::Block Pool::carve(Pieces::iterator piece, const Key& wanted) {
  Piece& taken = piece->second;
  const Key whole = taken.key;
  const u64 reused = std::min(taken.warm, wanted.bytes);
  if (whole.bytes > wanted.bytes) {
    add_free({whole.small, whole.stream, whole.bytes - wanted.bytes, whole.start + wanted.bytes},
             taken.segment, taken.exported, taken.warm - reused);
  }
  warm_ -= reused;
  taken.entry = free_.extract(whole);
  taken.key = {whole.small, wanted.stream, wanted.bytes, whole.start};
  taken.segment->used += wanted.bytes;
  peak_ = std::max(peak_, used_ += wanted.bytes);
  most_used_ = std::max(most_used_, used_);
  most_reserved_ = std::max(most_reserved_, reserved_);
  return {reinterpret_cast<void*>(whole.start), wanted.bytes};
}

// If it throws, nothing has changed.
void Pool::add_free(const Key& key, Segment* segment, bool exported, u64 warm) {
  std::set<Key> entry{key};
  pieces_.emplace(key.start, Piece{key, segment, exported, warm, {}});
  free_.merge(entry);
}

// Returns the free block that the piece has become part of.
Pool::Pieces::iterator Pool::make_free(Pieces::iterator piece) noexcept {
  Piece& freed = piece->second;
  const auto merges = [&](const Piece& other) {
    return other.is_free() && other.segment == freed.segment &&
           other.key.stream == freed.key.stream;
  };
  const auto absorb = [&](Piece& first, const Piece& second) {
    // `warm` describes only a prefix, so a discarded gap between two warm parts counts as warm.
    if (second.warm > 0) {
      warm_ += first.key.bytes - first.warm;
      first.warm = first.key.bytes + second.warm;
    }
    first.key.bytes += second.key.bytes;
    first.exported |= second.exported;
  };
  if (const auto after = std::next(piece); after != pieces_.end() && merges(after->second)) {
    absorb(freed, after->second);
    free_.erase(after->second.key);
    pieces_.erase(after);
  }
  if (piece != pieces_.begin() && merges(std::prev(piece)->second)) {
    Piece& before = std::prev(piece)->second;
    before.entry = free_.extract(before.key);
    absorb(before, freed);
    piece = std::prev(pieces_.erase(piece));
  }
  piece->second.entry.value() = piece->second.key;
  free_.insert(std::exchange(piece->second.entry, {}));
  return piece;
}

}  // namespace espalier::detail::backend
