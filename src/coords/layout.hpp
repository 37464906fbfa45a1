// Rows grouped into items.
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
/// Refuses offsets that do not rise from 0.
void check_offsets(std::string_view op, const std::vector<i64>& offsets);

class Layout : public std::enable_shared_from_this<Layout> {
 public:
  /// Each derived set is kept by its source and keeps that one's coordinates. Both stop at this
  /// many generations, so that a loop does not build a chain without end.
  static constexpr int kMaxGeneration = 8;

  /// `offsets` has each item's first row, and last the number of rows.
  Layout(Device device, std::vector<i64> offsets, int generation = 0);

  /// `items` items of `length` rows.
  static LayoutPtr uniform(std::string_view op, Device device, i64 items, i64 length);
  /// Other rows, which are derived from these.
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
    /// Whether the items are so few that a GPU's block should share each list.
    bool few_rows = false;

    ir::RelationPtr relation(const Layout& stage) const {
      return ir::ranges_relation(stage.starts(), few_rows);
    }
  };
  const Stages& stages() const;

  /// Builds something from these rows, unless that has lately been done.
  Derived derive(DerivedCache::Key key, const std::function<Derived()>& build) const;
  const DerivedCache& derived() const { return derived_; }

  /// Of its own tables that have been built.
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
