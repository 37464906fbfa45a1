// Changes of resolution: downsampling, upsampling and strided convolutions.
#pragma once

#include "coords/coord_set.hpp"
#include "kernels/coords/window.hpp"

namespace espalier::detail {

/// The voxels that result from applying a window to a source set, and the index maps between the
/// two, each built on first use. The source owns this object, so to avoid a cycle it holds only the
/// source's coordinates.
class Resampling {
 public:
  Resampling(std::string_view op, const Voxels& source, const Window& window);
  ~Resampling();

  const VoxelsPtr& voxels() const { return voxels_; }
  /// The source rows that each new row reads.
  const Groups& groups() const { return groups_; }
  /// A convolution's table, from each new row to its source rows, or the reverse if `backward`.
  ir::RelationPtr taps(bool backward) const;

  /// `parents` maps each source row to the new row at floor(coordinate / stride). `slots` maps it
  /// to parent · stride volume + its position within the parent.
  ir::RelationPtr parents() const;
  ir::RelationPtr slots(std::string_view op) const;
  /// The source row in each slot, or -1.
  const BufferPtr& children(std::string_view op) const;

  std::size_t bytes() const;

 private:
  kernels::Candidates candidates() const;
  BufferPtr find_parents(bool as_slots) const;
  bool may_lack_parent() const { return window_.mode != Window::Mode::blocks; }

  Window window_;
  std::optional<Int3> grid_;
  CoordsPtr source_;
  Device device_;
  i64 source_rows_;

  VoxelsPtr voxels_;
  Groups groups_;
  /// The new row of each candidate, which is an output voxel that one source row may contribute to.
  BufferPtr output_of_;
  Once<ir::Tables> taps_[2];
  Once<BufferPtr> parents_, slots_, children_;
};

/// The result of a step to a coarser or a finer set. The finer of the two sets keeps `maps` alive.
struct Level {
  CoordSetPtr coord_set;
  const Resampling* maps;
};

Level step_down(std::string_view op, const CoordSet& coord_set, const Window& window);
/// `coord_set` must have a parent.
Level step_up(const CoordSet& coord_set);

/// The grid and hull that result from applying `window` to `source`. Throws if they exceed the
/// limit of coordinates.
Voxels::Facts facts_after(std::string_view op, const Voxels& source, const Window& window);

}  // namespace espalier::detail
