// Finding the parameters and modules inside an object, whether or not it declares them as parts.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

namespace espalier::detail {

class Collector;

/// The base of every parameter, buffer and module. C++ cannot list a struct's members, so each
/// `TrackedMember` registers its address while it is alive. Searching a module's address range then
/// reveals any member that was left out of BOOST_HANA_DEFINE_STRUCT.
class TrackedMember {
 public:
  /// Calls `collector` on the module of which `self` is a base.
  using CollectModule = void (*)(const TrackedMember& self, const Collector& collector);

  /// Returns the tracked members in the `size` bytes at `object`, and in any `std::vector` there.
  static std::vector<const TrackedMember*> members_within(const void* object, std::size_t size);

 protected:
  /// `size` is the size of the whole derived object. `collect` is null for a parameter or a buffer.
  explicit TrackedMember(std::size_t size, CollectModule collect = nullptr) noexcept;
  TrackedMember(const TrackedMember& other) noexcept : TrackedMember(other.size_, other.collect_) {}
  // NOLINTNEXTLINE(bugprone-unhandled-self-assignment): neither object changes its address.
  TrackedMember& operator=(const TrackedMember&) noexcept { return *this; }
  ~TrackedMember();

 private:
  friend class Collector;

  /// The callers of these two must hold the registry's lock.
  static void list_range(std::uintptr_t begin, std::size_t size,
                         std::vector<const TrackedMember*>& found);
  static bool is_vector(std::uintptr_t begin, std::uintptr_t end, std::uintptr_t capacity);

  std::size_t size_;
  CollectModule collect_;
  /// The links of an intrusive list, so that registering allocates nothing and cannot fail.
  TrackedMember *next_, **link_to_this_;
};

}  // namespace espalier::detail
