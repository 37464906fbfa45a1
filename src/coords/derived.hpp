// A cache of the index maps and coordinate sets that were recently derived from a set of rows.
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

/// A derived set of rows, or only an index map. It must not own the set that it was derived from,
/// which caches it.
struct Derived {
  LayoutPtr layout;
  VoxelsPtr voxels;
  /// The source row of each new row and, after a subdivision, its slot among all possible children.
  BufferPtr sources, slots;
  /// `offsets` says where each group of `sources` starts. `table` is for any other index map.
  BufferPtr offsets, table;
};

/// A program can make any number of slices, masks, unions and windows of one set. So this cache
/// keeps only the 32 most recently used, and an older one is rebuilt when it is needed.
class DerivedCache {
 public:
  struct Key {
    std::string_view name;
    std::vector<i64> numbers = {};
    /// Other objects that the entry was built from, such as a mask. They are part of the key, and
    /// the entry is dropped once any of them is destroyed.
    std::vector<std::weak_ptr<const void>> partners = {};
  };

  Derived get(Key key, const std::function<Derived()>& build) const;
  void for_each(const std::function<void(std::string_view, const Derived&)>& visit) const;

 private:
  struct Entry {
    Key key;
    Derived derived;
  };

  /// Also moves every entry that has a destroyed partner to `dropped`.
  const Derived* find(const Key& key, std::list<Entry>& dropped) const;

  mutable ShortMutex mutex_;
  /// The most recently used comes first.
  mutable std::list<Entry> entries_;
};

}  // namespace espalier::detail
