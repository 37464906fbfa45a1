#include "coords/coord_set.hpp"

#include "core/release.hpp"
#include "core/text.hpp"
#include "runtime/devices.hpp"

namespace espalier::detail {

CoordSet::~CoordSet() {
  if (parent_.finer) release(std::move(parent_.finer));
}

const Voxels& CoordSet::voxels() const {
  if (!voxels_) fail("SparseTensor", "it was assigned a VarLenTensor, which has no coordinates");
  return *voxels_;
}

CoordSetPtr CoordSet::to(Device device) const {
  if (device == layout_->device()) return shared_from_this();
  if (voxels_) return std::make_shared<CoordSet>(voxels_->to(device), scale_, parent_);
  return std::make_shared<CoordSet>(std::make_shared<Layout>(device, layout_->offsets()));
}

CoordSetPtr CoordSet::with(const Derived& rows) const {
  return rows.voxels ? std::make_shared<CoordSet>(rows.voxels, scale_)
                     : std::make_shared<CoordSet>(rows.layout);
}

CoordSetPtr CoordSet::through(const Window& window, VoxelsPtr voxels) const {
  const bool finer = window.mode == Window::Mode::transposed;
  Scale scale = scale_;
  for (int axis = 0; axis < 3; ++axis) {
    scale[axis] = finer ? scale[axis] / window.stride[axis] : scale[axis] * window.stride[axis];
  }
  return std::make_shared<CoordSet>(std::move(voxels), scale,
                                    finer ? Parent{} : Parent{shared_from_this(), window});
}

const CoordSet& common_coord_set(std::string_view op, const CoordSet& a, const CoordSet& b) {
  const Layout &one = a.layout(), &other = b.layout();
  const bool spatial = a.has_voxels() && b.has_voxels();
  const char* rule = spatial ? "operands must have the same coordinates, but "
                             : "operands must have the same lengths, but ";
  if (&one != &other && one.offsets() != other.offsets()) {
    if (one.items() != other.items()) {
      fail(op, rule, "one has ", one.items(), " items and the other ", other.items());
    }
    const std::vector<i64> ones = one.lengths(), others = other.lengths();
    const auto [here, there] = std::mismatch(ones.begin(), ones.end(), others.begin());
    fail(op, rule, "item ", here - ones.begin(), " has ", *here, " rows in one and ", *there,
         " in the other");
  }
  if (!spatial) return b.has_voxels() ? b : a;
  if (const std::optional<i64> row = a.voxels().first_difference(b.voxels())) {
    const auto voxel = [&](const CoordSet& coord_set) {
      return join(runtime::download<int>(*coord_set.voxels().coords()->buffer(), 4, 4 * *row));
    };
    fail(op, rule, "row ", *row, " is (", voxel(a), ") in one and (", voxel(b), ") in the other");
  }
  const auto knows = [](const CoordSet& coord_set) {
    return 2 * int(coord_set.parent().finer != nullptr) +
           int(coord_set.voxels().grid().has_value());
  };
  return knows(b) > knows(a) ? b : a;
}

}  // namespace espalier::detail
