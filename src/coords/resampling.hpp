// One step of a pyramid.
#pragma once

#include "coords/coord_set.hpp"
#include "kernels/coords/window.hpp"

namespace espalier::detail {

/// The set that a window makes of a source set, and the maps between the two, each built on first
/// use. The source owns this; this keeps only the source's coordinates.
class Resampling {
 public:
  Resampling(std::string_view op, const Voxels& source, const Window& window);
  ~Resampling();

  const VoxelsPtr& voxels() const { return voxels_; }
  /// The source rows that each new row reads.
  const Groups& groups() const { return groups_; }
  /// A convolution's table: of the new rows, or `backward`, of the source's.
  ir::RelationPtr taps(bool backward) const;

  /// From each source row to the new one at floor(coordinate / stride), and to its slot there.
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
  /// Each candidate's new row.
  BufferPtr output_of_;
  Once<ir::Tables> taps_[2];
  Once<BufferPtr> parents_, slots_, children_;
};

/// Where a step along a pyramid leads, and its maps, which the finer space keeps alive.
struct Level {
  CoordSetPtr coord_set;
  const Resampling* maps;
};

Level step_down(std::string_view op, const CoordSet& coord_set, const Window& window);
/// `coord_set` has an origin.
Level step_up(const CoordSet& coord_set);

/// What is known of the set that `window` makes of `source`. Refuses one beyond the limits.
Voxels::Facts facts_after(std::string_view op, const Voxels& source, const Window& window);

}  // namespace espalier::detail
