// What has lately been derived from a set of rows.
#pragma once

#include <functional>
#include <list>
#include <memory>
#include <mutex>
#include <string_view>
#include <vector>

#include "core/buffer.hpp"
#include "core/fork.hpp"

namespace espalier::detail {

class Layout;
class Voxels;
using LayoutPtr = std::shared_ptr<const Layout>;
using VoxelsPtr = std::shared_ptr<const Voxels>;

/// New rows, or just a table. None of it owns the rows that it comes from.
struct Derived {
  LayoutPtr layout;
  VoxelsPtr voxels;
  /// For each new row, the one that it copies; and of a subdivision, its slot.
  BufferPtr sources, slots;
  /// Where groups of `sources` start, and any other table.
  BufferPtr offsets, table;
};

/// Selections, masks and partners come without end, so only the latest are kept.
class DerivedCache {
 public:
  struct Key {
    std::string_view name;
    std::vector<i64> numbers = {};
    /// Other things that the entry was made from. It goes when one of them does.
    std::vector<std::weak_ptr<const void>> partners = {};
  };

  Derived get(Key key, const std::function<Derived()>& build) const;
  void for_each(const std::function<void(std::string_view, const Derived&)>& visit) const;

 private:
  struct Entry {
    Key key;
    Derived derived;
  };

  /// Moves the entries whose partners are gone to `dropped`.
  const Derived* find(const Key& key, std::list<Entry>& dropped) const;

  mutable ShortMutex mutex_;
  /// The most recently used comes first.
  mutable std::list<Entry> entries_;
};

}  // namespace espalier::detail
