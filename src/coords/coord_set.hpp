// A coordinate set: the batch item of each of a tensor's rows and, if it is sparse, the voxel.
#pragma once

#include <array>

#include "coords/voxels.hpp"

namespace espalier::detail {

class CoordSet;
using CoordSetPtr = std::shared_ptr<const CoordSet>;
using Scale = std::array<double, 3>;

/// A `Layout` alone for a VarLenTensor, or with `Voxels` for a SparseTensor.
///
/// This handle also owns the link to the finer set that it was downsampled from, which `upsample`
/// restores. The link cannot be in `Voxels`: the finer set caches the coarser `Voxels`, so an
/// owning pointer back would form a cycle.
class CoordSet : public std::enable_shared_from_this<CoordSet> {
 public:
  /// These voxels are the result of applying `window` to `finer`, which may be on another device.
  struct Parent {
    CoordSetPtr finer;
    Window window;
  };

  explicit CoordSet(LayoutPtr layout) : layout_(std::move(layout)) {}
  explicit CoordSet(VoxelsPtr voxels, const Scale& scale = {1, 1, 1}, Parent parent = {})
      : layout_(voxels->layout()),
        voxels_(std::move(voxels)),
        scale_(scale),
        parent_(std::move(parent)) {}

  CoordSet(const CoordSet&) = delete;
  ~CoordSet();

  const Layout& layout() const { return *layout_; }
  bool has_voxels() const { return voxels_ != nullptr; }
  const Voxels& voxels() const;
  const Scale& scale() const { return scale_; }
  const Parent& parent() const { return parent_; }

  CoordSetPtr to(Device device) const;
  /// The same items with no voxels.
  CoordSetPtr flat() const { return std::make_shared<CoordSet>(layout_); }
  /// A set for rows that were derived from these. It has the same scale, and no parent.
  CoordSetPtr with(const Derived& rows) const;
  /// A set for `voxels`, the result of applying `window` to this set. Unless the window is
  /// transposed, the new set has this one as its parent.
  CoordSetPtr through(const Window& window, VoxelsPtr voxels) const;

 private:
  LayoutPtr layout_;
  VoxelsPtr voxels_;
  Scale scale_{1, 1, 1};
  Parent parent_;
};

/// The coordinate set for the result of an op on `a` and `b`. Throws if their rows differ. Of two
/// equal sets it prefers one that has a parent, and then one that has a grid.
const CoordSet& common_coord_set(std::string_view op, const CoordSet& a, const CoordSet& b);

}  // namespace espalier::detail
