// What a tensor's rows are.
#pragma once

#include <array>

#include "coords/voxels.hpp"

namespace espalier::detail {

class CoordSet;
using CoordSetPtr = std::shared_ptr<const CoordSet>;
using Scale = std::array<double, 3>;

/// Items alone, or voxels too. It is the handle that owns the way back up a pyramid: a set's data
/// is kept by the finer set, so it could not own that set without a cycle.
class CoordSet : public std::enable_shared_from_this<CoordSet> {
 public:
  /// These voxels are what `window` makes of `finer`, which may be on another device.
  struct Parent {
    CoordSetPtr finer;
    Window window;
  };

  explicit CoordSet(LayoutPtr layout) : layout_(std::move(layout)) {}
  explicit CoordSet(VoxelsPtr voxels, const Scale& scale = {1, 1, 1}, Parent origin = {})
      : layout_(voxels->layout()),
        voxels_(std::move(voxels)),
        scale_(scale),
        origin_(std::move(origin)) {}

  CoordSet(const CoordSet&) = delete;
  ~CoordSet();

  const Layout& layout() const { return *layout_; }
  bool has_voxels() const { return voxels_ != nullptr; }
  const Voxels& voxels() const;
  const Scale& scale() const { return scale_; }
  const Parent& origin() const { return origin_; }

  CoordSetPtr to(Device device) const;
  /// The same items with no voxels.
  CoordSetPtr flat() const { return std::make_shared<CoordSet>(layout_); }
  /// Rows that were derived from these, at this scale.
  CoordSetPtr with(const Derived& rows) const;
  /// Voxels that `window` makes of these. Coarser ones know their way back.
  CoordSetPtr through(const Window& window, VoxelsPtr voxels) const;

 private:
  LayoutPtr layout_;
  VoxelsPtr voxels_;
  Scale scale_{1, 1, 1};
  Parent origin_;
};

/// The space of a result whose operands have these two. Refuses if their rows are not the same.
const CoordSet& common_coord_set(std::string_view op, const CoordSet& a, const CoordSet& b);

}  // namespace espalier::detail
