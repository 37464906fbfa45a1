#include "espalier/tensor/coordinate_set.hpp"

#include <algorithm>

#include "coords/coord_set.hpp"
#include "core/text.hpp"
#include "runtime/copies.hpp"
#include "tensor/stored.hpp"

namespace espalier {
namespace {

detail::CoordSetPtr checked(const Tensor& coords, const Declared& declared) {
  const Shape shape = detail::type_of(coords, "coords").shape;
  if ((coords.dtype() != int32 && coords.dtype() != int64) || shape.rank() != 2 || shape[1] != 4) {
    detail::fail("coords", "expected int32 or int64 of shape [N, 4] as (item, x, y, z), got ",
                 coords.dtype(), " ", shape);
  }
  const Tensor narrow = detail::narrowed_coords("coords", coords);
  return std::make_shared<detail::CoordSet>(detail::Voxels::checked(
      "coords", detail::runtime::frozen(buffer_of(narrow), int32), shape[0], declared));
}

}  // namespace

Tensor detail::narrowed_coords(std::string_view op, const Tensor& coords) {
  if (coords.dtype() != int64) return coords;
  const std::vector<i64> wide = coords.to_vector<i64>();
  const std::vector<std::int32_t> narrow(wide.begin(), wide.end());
  if (const auto lost = std::ranges::mismatch(wide, narrow).in1; lost != wide.end()) {
    const i64 at = lost - wide.begin();
    if (at % 4 == 0) {
      fail(op, "row ", at / 4, " has the item ", *lost, ", but items are from 0 to ",
           CoordinateSet::kMaxItems - 1);
    }
    fail(op, "row ", at / 4, " has the coordinate ", *lost, ", beyond the limit of ±",
         CoordinateSet::kLimit);
  }
  return Tensor::from_bytes(narrow.data(), coords.shape(), int32, coords.device());
}

const detail::CoordSet& detail::coord_set_of(const CoordinateSet& set) { return *set.coord_set_; }

CoordinateSet::CoordinateSet(const Tensor& coords, const Declared& declared)
    : coord_set_(checked(coords, declared)) {}

Tensor CoordinateSet::coords() const {
  return stored_tensor(detail::runtime::frozen(coord_set_->voxels().coords()->buffer(), int32),
                       {rows(), 4}, int32);
}

std::int64_t CoordinateSet::rows() const { return coord_set_->layout().rows(); }
std::int64_t CoordinateSet::items() const { return coord_set_->layout().items(); }
Device CoordinateSet::device() const { return coord_set_->layout().device(); }
std::optional<Int3> CoordinateSet::grid() const { return coord_set_->voxels().grid(); }
Int3 CoordinateSet::spatial_shape() const { return coord_set_->voxels().extent(); }
CoordinateSet CoordinateSet::to(Device device) const {
  return CoordinateSet(coord_set_->to(device));
}

std::array<double, 3> CoordinateSet::scale() const { return coord_set_->scale(); }

// The functions below free old entries only after unlocking, because freeing a borrowed tensor runs
// the host program's code.

void CoordinateSet::register_spatial_cache(const std::string& key, const Tensor& value) const {
  // Detach, because the tensor's tape may own this set's maps, and that cycle would never be freed.
  detail::Voxels::UserEntries::Kept entry{detail::collapse(value.detach()), value.nbytes()};
  auto& [mutex, tensors] = coord_set_->voxels().user_entries();
  const std::lock_guard lock(mutex);
  std::swap(tensors[key], entry);
}

std::optional<Tensor> CoordinateSet::get_spatial_cache(const std::string& key) const {
  auto& [mutex, tensors] = coord_set_->voxels().user_entries();
  const std::lock_guard lock(mutex);
  const auto found = tensors.find(key);
  return found != tensors.end() ? std::optional(Tensor(found->second.tensor)) : std::nullopt;
}

void CoordinateSet::clear_spatial_cache() const {
  auto& [mutex, tensors] = coord_set_->voxels().user_entries();
  decltype(tensors) dropped;
  const std::lock_guard lock(mutex);
  tensors.swap(dropped);
}

void CoordinateSet::clear_spatial_cache(const std::string& key) const {
  auto& [mutex, tensors] = coord_set_->voxels().user_entries();
  decltype(tensors)::node_type dropped;
  const std::lock_guard lock(mutex);
  dropped = tensors.extract(key);
}

std::vector<CacheEntry> CoordinateSet::spatial_cache() const {
  return coord_set_->voxels().inventory();
}

std::size_t CoordinateSet::spatial_cache_bytes() const {
  std::size_t total = 0;
  for (const CacheEntry& entry : spatial_cache()) total += entry.bytes;
  return total;
}

bool operator==(const CoordinateSet& a, const CoordinateSet& b) {
  if (a.coord_set_->layout().offsets() != b.coord_set_->layout().offsets()) return false;
  return !a.coord_set_->voxels().first_difference(*b.coord_set_->voxels().to(a.device()));
}

}  // namespace espalier
