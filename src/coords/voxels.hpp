// A coordinate set's data, and all that is derived from it.
#pragma once

#include <atomic>
#include <map>
#include <optional>
#include <string>

#include "coords/coords.hpp"
#include "coords/layout.hpp"
#include "coords/survey.hpp"
#include "coords/window.hpp"
#include "espalier/coords/types.hpp"

namespace espalier::detail {

class Resampling;
struct Term;

class Voxels : public std::enable_shared_from_this<Voxels> {
 public:
  /// What the host knows of the coordinates without reading them.
  struct Facts {
    std::optional<Int3> grid;
    /// No voxel lies outside it. If it is `exact`, it is the bounds.
    Bounds hull;
    bool exact = false, sorted = false;
  };

  /// Takes coordinates that are known to make a set. The layout is the set's alone.
  Voxels(LayoutPtr layout, CoordsPtr coords, const Facts& facts);

  /// Checks int32 [rows, 4], and what is declared about it.
  static VoxelsPtr checked(std::string_view op, BufferPtr coords, i64 rows,
                           const Declared& declared, i64 least_items = 0);

  const LayoutPtr& layout() const { return layout_; }
  Device device() const { return layout_->device(); }
  i64 rows() const { return layout_->rows(); }
  const Facts& facts() const { return facts_; }
  const std::optional<Int3>& grid() const { return facts_.grid; }
  const CoordsPtr& coords() const { return coords_; }
  const Bounds& bounds() const;
  Int3 extent() const;

  /// The rows' `kernels::Entry`, sorted.
  const BufferPtr& entries() const;
  kernels::Directory directory() const { return {entries()->as<kernels::Entry>(), rows()}; }
  /// The table of a submanifold convolution.
  ir::RelationPtr neighbors(Int3 kernel, Int3 dilation) const;
  /// The set that a window makes of this one, and the maps between them.
  const Resampling& resampled(std::string_view op, const Window& window) const;

  /// The same set on a device. There is one for each device, so its maps are shared too.
  VoxelsPtr to(Device device) const;

  /// The first row at which this differs from a set with the same layout on the same device. Sets
  /// that have been found equal are not compared again.
  std::optional<i64> first_difference(const Voxels& other) const;

  /// Users' entries are dense tensors, which own no set and so make no cycle.
  struct UserEntries {
    struct Kept {
      std::shared_ptr<const Term> tensor;
      std::size_t bytes = 0;
    };
    ShortMutex mutex;
    std::map<std::string, Kept> tensors;
  };
  UserEntries& user_entries() const { return user_entries_; }

  /// All that has been built on the set.
  std::vector<CacheEntry> inventory() const;

 private:
  LayoutPtr layout_;
  CoordsPtr coords_;
  Facts facts_;
  /// Sets with the same number are known to be equal.
  mutable std::atomic<u64> equality_class_;

  Once<Bounds> bounds_;
  Once<BufferPtr> entries_;
  /// These refer back to the set, so the handles that are given out own the set and not them.
  Memo<std::array<int, 6>, std::unique_ptr<const ir::Relation>> neighbors_;
  Memo<Window, std::shared_ptr<const Resampling>> resamplings_;
  Memo<int, VoxelsPtr> copies_;
  std::weak_ptr<const Voxels> original_;
  mutable UserEntries user_entries_;
};

}  // namespace espalier::detail
