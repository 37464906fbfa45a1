// How a tensor's rows are divided into batch items, each a range of consecutive rows.
#pragma once

#include <string_view>
#include <vector>

#include "coords/derived.hpp"
#include "coords/groups.hpp"
#include "ir/relation.hpp"

namespace espalier::detail {

/// Tables hold rows as int32.
inline constexpr i64 kMaxRows = (i64{1} << 31) - 2;

void check_rows(std::string_view op, i64 rows);
void check_items(std::string_view op, i64 items);
/// Throws unless the offsets start at 0 and never decrease.
void check_offsets(std::string_view op, const std::vector<i64>& offsets);

class Layout : public std::enable_shared_from_this<Layout> {
 public:
  /// A derived set is cached on its source, and keeps the source's coordinates alive until it has
  /// computed its own. A loop could chain such sets without bound. So at this many generations, a
  /// set caches no derived sets, and computes its coordinates immediately.
  static constexpr int kMaxGeneration = 8;

  /// `offsets` has each item's first row, followed by the total number of rows.
  Layout(Device device, std::vector<i64> offsets, int generation = 0);

  /// `items` items of `length` rows.
  static LayoutPtr uniform(std::string_view op, Device device, i64 items, i64 length);
  /// A layout for rows that are derived from these, one generation later.
  LayoutPtr descendant(std::vector<i64> offsets) const;

  Device device() const { return device_; }
  const std::vector<i64>& offsets() const { return offsets_; }
  i64 rows() const { return offsets_.back(); }
  i64 items() const { return std::ssize(offsets_) - 1; }
  std::vector<i64> lengths() const;
  int generation() const { return generation_; }

  /// The offsets as int32, on the device.
  const BufferPtr& starts() const;
  /// From each row to its item, and from each item to its rows.
  ir::RelationPtr item_of_row() const { return {shared_from_this(), &item_of_row_}; }
  const int* items_of_rows() const { return item_of_row_.tables().sources->as<int>(); }
  Groups groups() const { return {items(), starts()}; }

  /// A long item is reduced in two stages: `runs` groups the rows, and `items` groups the runs.
  struct Stages {
    LayoutPtr runs, items;
    /// Whether there are so few items that a whole GPU block should reduce each group.
    bool few_rows = false;

    ir::RelationPtr relation(const Layout& stage) const {
      return ir::ranges_relation(stage.starts(), few_rows);
    }
  };
  const Stages& stages() const;

  /// Returns the cached result for `key`, or calls `build`. See `DerivedCache` and
  /// `kMaxGeneration`.
  Derived derive(DerivedCache::Key key, const std::function<Derived()>& build) const;
  const DerivedCache& derived() const { return derived_; }

  /// The size of the tables that this layout has built, not counting the derived cache.
  std::size_t bytes() const;

 private:
  ir::Tables find_items() const;

  Device device_;
  std::vector<i64> offsets_;
  int generation_;
  Once<BufferPtr> starts_;
  ir::Relation item_of_row_{
      {.kind = ir::Relation::Kind::table, .listed = true, .readers = ir::Readers::many},
      [this] { return find_items(); }};
  Once<Stages> stages_;
  DerivedCache derived_;
};

}  // namespace espalier::detail
