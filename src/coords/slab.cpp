#include "coords/slab.hpp"

#include <algorithm>
#include <array>

#include "kernels/coords/entry.hpp"
#include "runtime/tasks.hpp"

namespace espalier::detail {
namespace {

using kernels::Entry;
using kernels::first_from;

/// A ring buffer of consecutive x planes, in which each cell holds a row or -1. The planes are
/// padded by the kernel's reach, so that lookups need no bounds checks.
class Slab {
 public:
  /// The number of planes, and their padded sizes in y and z.
  static std::array<i64, 3> sides(const Bounds& hull, Int3 kernel, Int3 dilation) {
    const auto span = [&](int axis) { return i64{kernel[axis] - 1} * dilation[axis]; };
    return {span(0) + 1, hull.size().y + span(1), hull.size().z + span(2)};
  }

  Slab(const Entry* sorted, i64 rows, const Bounds& hull, Int3 kernel, Int3 dilation)
      : sorted_(sorted),
        rows_(rows),
        kernel_(kernel),
        dilation_(dilation),
        low_(hull.lowest),
        sides_(sides(hull, kernel, dilation)),
        cells_(runtime::filled(Device::cpu(), sides_[0] * sides_[1] * sides_[2], -1)) {}

  /// Fills the taps of the positions from `first` to `last`.
  void find(i64 first, i64 last, int* sources) const {
    // The slab holds the entries at positions `oldest` to `next`.
    i64 oldest = first_from(sorted_, 0, first, plane_beyond(first, -reach(0))), next = oldest;
    for (i64 at = first; at < last;) {
      oldest = mark(oldest, plane_beyond(at, -reach(0)), -1);
      next = mark(std::max(oldest, next), plane_beyond(at, sides_[0] - reach(0)), 0);
      const i64 end =
          first_from(sorted_, at, std::min({next, last, at + kBatch}), plane_beyond(at, 1));
      look_up(at, end, sources);
      at = end;
    }
  }

 private:
  static constexpr i64 kBatch = 512;

  /// How far before a voxel its first tap is.
  i64 reach(int axis) const { return i64{kernel_[axis] / 2} * dilation_[axis]; }
  static i64 x_of(const Entry& entry) { return kernels::voxel_of(entry).x; }

  /// A search key that sorts just before the plane that is `shift` planes beyond that of entry
  /// `at`.
  Entry plane_beyond(i64 at, i64 shift) const {
    constexpr int kLowBits = 2 * kernels::kFieldBits;
    return {((sorted_[at].key >> kLowBits) + shift) << kLowBits, sorted_[at].item, 0};
  }

  int* plane(i64 x) const {
    return cells_->as<int>() + (x - low_.x + reach(0)) % sides_[0] * sides_[1] * sides_[2];
  }

  /// The offset, within a plane, of the cell that the voxel's first tap reads.
  i64 cell_of(const Entry& entry) const {
    const kernels::Voxel voxel = kernels::voxel_of(entry);
    return (voxel.y - low_.y) * sides_[2] + (voxel.z - low_.z);
  }

  /// Writes into the slab the entries from position `at` on that sort before `end`, or erases them
  /// if `mask` is -1. Returns the position after the last of them.
  i64 mark(i64 at, const Entry& end, int mask) const {
    while (at < rows_ && sorted_[at].before_place(end)) {
      int* own = plane(x_of(sorted_[at])) + reach(1) * sides_[2] + reach(2);
      for (const Entry next = plane_beyond(at, 1); at < rows_ && sorted_[at].before_place(next);
           ++at)
        own[cell_of(sorted_[at])] = sorted_[at].row | mask;
    }
    return at;
  }

  void look_up(i64 first, i64 last, int* sources) const {
    i64 cells[kBatch];
    const i64 count = last - first;
    for (i64 i = 0; i < count; ++i) cells[i] = cell_of(sorted_[first + i]);
    int* to = sources + first;
    for (i64 x = 0; x < kernel_.x; ++x) {
      const int* rows = plane(x_of(sorted_[first]) - reach(0) + x * dilation_.x);
      for (i64 y = 0; y < kernel_.y; ++y) {
        for (i64 z = 0; z < kernel_.z; ++z, to += rows_) {
          const int* from = rows + y * dilation_.y * sides_[2] + z * dilation_.z;
          for (i64 i = 0; i < count; i += 16) __builtin_prefetch(to + count + i + 16, 1, 2);
#pragma GCC unroll 4
          for (i64 i = 0; i < count; ++i) to[i] = from[cells[i]];
        }
      }
    }
  }

  const Entry* sorted_;
  i64 rows_;
  Int3 kernel_, dilation_, low_;
  std::array<i64, 3> sides_;
  BufferPtr cells_;
};

}  // namespace

bool find_in_slab(const Buffer& entries, i64 rows, const Bounds& hull, Int3 kernel, Int3 dilation,
                  int* sources) {
  // Each parallel part must clear its own slab, which should be no larger than its portion of the
  // table. A slab is then several times faster than a search, so it wins even with fewer threads.
  constexpr i64 kFewestRows = 4096, kSpeedUp = 3;
  const auto [planes, height, depth] = Slab::sides(hull, kernel, dilation);
  const i64 wanted = std::min<i64>(ceil_div(rows, kFewestRows), cpu::thread_count());
  const i64 parts = std::min(rows * kernel.volume() / planes / height / depth, wanted);
  if (rows == 0 || parts * kSpeedUp < wanted) return false;
  ++counters.launches;
  const runtime::Timed timed(Device::cpu(), "FindInSlab");
  cpu::parallel_for(parts, [&](i64 part) {
    Slab(entries.as<Entry>(), rows, hull, kernel, dilation)
        .find(rows * part / parts, rows * (part + 1) / parts, sources);
  });
  return true;
}

}  // namespace espalier::detail
