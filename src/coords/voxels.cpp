#include "coords/voxels.hpp"

#include "coords/declared.hpp"
#include "coords/neighbors.hpp"
#include "coords/resampling.hpp"
#include "coords/sort.hpp"
#include "kernels/coords/survey.hpp"
#include "runtime/tasks.hpp"

namespace espalier::detail {
namespace {

u64 new_equality_class() {
  static constinit std::atomic<u64> next{0};
  return next++;
}

}  // namespace

Voxels::Voxels(LayoutPtr layout, CoordsPtr coords, const Facts& facts)
    : layout_(std::move(layout)),
      coords_(std::move(coords)),
      facts_(facts),
      equality_class_(new_equality_class()) {
  if (layout_->generation() == Layout::kMaxGeneration) coords_->buffer();
}

VoxelsPtr Voxels::checked(std::string_view op, BufferPtr coords, i64 rows, const Declared& declared,
                          i64 least_items) {
  check_rows(op, rows);
  Surveyed found = survey(op, *coords, rows);
  found.offsets.resize(std::max<i64>(std::ssize(found.offsets), least_items + 1), rows);
  apply_declared(op, declared, found.bounds, found.offsets);
  auto layout = std::make_shared<Layout>(coords->device, std::move(found.offsets));
  auto voxels = std::make_shared<Voxels>(layout, std::make_shared<Coords>(std::move(coords)),
                                         Facts{declared.grid, found.bounds, true});
  if (found.index) {
    (voxels->device().is_cuda() ? voxels->hash_table_ : voxels->entries_).get([&] {
      return found.index;
    });
  }
  return voxels;
}

const Bounds& Voxels::bounds() const {
  if (facts_.exact) return facts_.hull;
  return bounds_.get([&] { return measure("coords", *coords_->buffer(), rows()).bounds; });
}

Int3 Voxels::extent() const {
  if (grid()) return *grid();
  const Int3 last = bounds().highest;
  return {std::max(last.x + 1, 0), std::max(last.y + 1, 0), std::max(last.z + 1, 0)};
}

const BufferPtr& Voxels::entries() const {
  return entries_.get([&] {
    BufferPtr listed = entries_of(*coords_->buffer(), rows());
    return facts_.sorted ? listed : sort_entries(std::move(listed), rows());
  });
}

ir::RelationPtr Voxels::neighbors(Int3 kernel, Int3 dilation) const {
  for (int axis = 0; axis < 3; ++axis) {
    if (kernel[axis] == 1) dilation[axis] = 1;
  }
  const std::array key{kernel.x, kernel.y, kernel.z, dilation.x, dilation.y, dilation.z};
  const auto& relation = neighbors_.get(key, [&] {
    const ir::RelationForm form{.kind = ir::Relation::Kind::table,
                                .partial = true,
                                .listed = true,
                                .ordered = true,
                                .taps = kernel.volume(),
                                .symmetric = kernel.volume() % 2 == 1};
    return std::make_unique<ir::Relation>(form, [=, this] {
      if (!device().is_cuda())
        return find_neighbors(*entries(), rows(), facts_.hull, kernel, dilation);
      const Buffer& coords = *coords_->buffer();
      const BufferPtr& table = hash_table_.get([&] { return hash_table_of(coords, rows()); });
      return look_up_neighbors(coords, *table, rows(), kernel, dilation);
    });
  });
  return {shared_from_this(), relation.get()};
}

const Resampling& Voxels::resampled(std::string_view op, const Window& window) const {
  return *resamplings_.get(window, [&] { return std::make_shared<Resampling>(op, *this, window); });
}

VoxelsPtr Voxels::to(Device target) const {
  if (target == device()) return shared_from_this();
  if (const VoxelsPtr original = original_.lock()) return original->to(target);
  return copies_.get(target.index(), [&] {
    auto copy = std::make_shared<Voxels>(
        std::make_shared<Layout>(target, layout_->offsets(), layout_->generation()),
        std::make_shared<Coords>(
            runtime::copy_to(target, *coords_->buffer(), rows() * sizeof(kernels::Voxel))),
        facts_);
    copy->equality_class_ = equality_class_.load();
    copy->original_ = weak_from_this();
    return copy;
  });
}

std::optional<i64> Voxels::first_difference(const Voxels& other) const {
  const u64 own = equality_class_, others = other.equality_class_;
  if (own == others) return std::nullopt;
  if (rows() > 0 && coords_->buffer() != other.coords_->buffer()) {
    const BufferPtr first = runtime::filled(device(), 1, kernels::kNoFault);
    runtime::run_task(
        device(), rows(),
        kernels::FindDifference{coords_->voxels(), other.coords_->voxels(), first->as<int>()});
    if (const int row = runtime::download<int>(*first, 1).front(); row < rows()) return row;
  }
  equality_class_ = other.equality_class_ = std::min(own, others);
  return std::nullopt;
}

}  // namespace espalier::detail
