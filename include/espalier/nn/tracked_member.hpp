// Finding the parameters and modules that lie within an object, whether or not it lists them.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

namespace espalier::detail {

class Collector;

/// The base of every parameter, buffer and module. C++ cannot list a struct's members, so each of
/// these records its address while it lives. That shows one that BOOST_HANA_DEFINE_STRUCT omits.
class TrackedMember {
 public:
  /// Shows a collector the module of which `self` is a base.
  using CollectModule = void (*)(const TrackedMember& self, const Collector& collector);

  /// Those that lie in the `size` bytes at `object`, or in a `std::vector` of them that lies there.
  static std::vector<const TrackedMember*> members_within(const void* object, std::size_t size);

 protected:
  /// `size` is that of the whole module. A parameter or a buffer has no `collect`.
  explicit TrackedMember(std::size_t size, CollectModule collect = nullptr) noexcept;
  TrackedMember(const TrackedMember& other) noexcept : TrackedMember(other.size_, other.collect_) {}
  // NOLINTNEXTLINE(bugprone-unhandled-self-assignment): neither object changes its address.
  TrackedMember& operator=(const TrackedMember&) noexcept { return *this; }
  ~TrackedMember();

 private:
  friend class Collector;

  /// These two need the lock.
  static void list_range(std::uintptr_t begin, std::size_t size,
                         std::vector<const TrackedMember*>& found);
  static bool is_vector(std::uintptr_t begin, std::uintptr_t end, std::uintptr_t capacity);

  std::size_t size_;
  CollectModule collect_;
  /// The links of a list, so that recording an address needs no memory and cannot fail.
  TrackedMember *next_, **link_to_this_;
};

}  // namespace espalier::detail
