// Finding the parameters and modules that lie within an object, whether or not it lists them.
#pragma once

#include <cstddef>
#include <vector>

namespace espalier::detail {

class Collector;

/// The base of every parameter, buffer and module. C++ cannot list a struct's members, so each of
/// these records its address while it lives. That shows one that BOOST_HANA_DEFINE_STRUCT omits.
class TrackedMember {
 public:
  /// Shows a collector the module of which `self` is a base.
  using CollectModule = void (*)(const TrackedMember& self, const Collector& collector);

  /// Those that lie in the `size` bytes at `object`.
  static std::vector<const TrackedMember*> members_within(const void* object, std::size_t size);

 protected:
  /// A parameter or a buffer has no `collect`.
  explicit TrackedMember(CollectModule collect = nullptr) noexcept;
  TrackedMember(const TrackedMember& other) noexcept : TrackedMember(other.collect_) {}
  // NOLINTNEXTLINE(bugprone-unhandled-self-assignment): neither object changes its address.
  TrackedMember& operator=(const TrackedMember&) noexcept { return *this; }
  ~TrackedMember();

 private:
  friend class Collector;

  CollectModule collect_;
  /// The links of a list, so that recording an address needs no memory and cannot fail.
  TrackedMember *next_, **link_to_this_;
};

}  // namespace espalier::detail
