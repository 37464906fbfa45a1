// A coordinate set's voxels, and the index maps that are cached on them.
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
    /// A box that contains every voxel. If `exact` is true, it is the tight bounding box.
    Bounds hull;
    bool exact = false, sorted = false;
  };

  /// The coordinates must already be known to be valid. No other `Voxels` may use `layout`, because
  /// derived sets are cached on it.
  Voxels(LayoutPtr layout, CoordsPtr coords, const Facts& facts);

  /// Builds a set from a user's int32 [rows, 4] coordinates, after validating them and `declared`.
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
  /// The result of applying `window` to this set, and the index maps between the two.
  const Resampling& resampled(std::string_view op, const Window& window) const;

  /// This set on another device. Each device has one cached copy, so its index maps are reused too.
  VoxelsPtr to(Device device) const;

  /// The first row at which the two sets differ, if any. They must have equal layouts and be on the
  /// same device. Sets that have been found equal are not compared again.
  std::optional<i64> first_difference(const Voxels& other) const;

  /// Tensors that users cache on the set. They must be dense, so that they own no coordinate set
  /// and cannot form a cycle.
  struct UserEntries {
    struct Kept {
      std::shared_ptr<const Term> tensor;
      std::size_t bytes = 0;
    };
    ShortMutex mutex;
    std::map<std::string, Kept> tensors;
  };
  UserEntries& user_entries() const { return user_entries_; }

  /// Lists everything that is cached on the set.
  std::vector<CacheEntry> inventory() const;

 private:
  LayoutPtr layout_;
  CoordsPtr coords_;
  Facts facts_;
  /// Sets with the same number are known to be equal.
  mutable std::atomic<u64> equality_class_;

  Once<Bounds> bounds_;
  Once<BufferPtr> entries_, hash_table_;
  /// These relations point back to the set. So `neighbors` returns aliasing pointers that own the
  /// set.
  Memo<std::array<int, 6>, std::unique_ptr<const ir::Relation>> neighbors_;
  Memo<Window, std::shared_ptr<const Resampling>> resamplings_;
  Memo<int, VoxelsPtr> copies_;
  std::weak_ptr<const Voxels> original_;
  mutable UserEntries user_entries_;
};

}  // namespace espalier::detail
