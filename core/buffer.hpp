// Memory on a device.
#pragma once

#include <array>
#include <atomic>
#include <cstddef>
#include <memory>
#include <string_view>
#include <tuple>

#include "core/memo.hpp"
#include "core/numbers.hpp"
#include "espalier/core/device.hpp"

namespace espalier::detail {

namespace runtime {
struct Backup;
struct HostVersion;
}  // namespace runtime

struct Buffer;
using BufferPtr = std::shared_ptr<const Buffer>;

/// What the program around the library may do with a buffer's memory.
enum class Exposure : std::uint8_t {
  none,       ///< It has not seen it.
  frozen,     ///< It may read it. Nobody may ever write it.
  read_only,  ///< It may change it between evaluations.
  writable,   ///< Likewise, and it may ask for a result to be put there.
  replayed,   ///< It has not seen it, but each replay of a graph writes it.
};

/// Names something that is derived from a buffer and kept with it: what it is, and the numbers that
/// it depends on.
struct DerivedName {
  static constexpr int kMostNumbers = 16;

  template <class... Numbers>
  DerivedName(const char* its_kind, Numbers... its_numbers)
      : kind(its_kind), numbers{static_cast<i64>(its_numbers)...} {}
  bool operator<(const DerivedName& other) const {
    return std::tie(kind, numbers) < std::tie(other.kind, other.numbers);
  }

  std::string_view kind;
  std::array<i64, kMostNumbers> numbers;
};

/// Written once, by whoever allocates it, and immutable from then on, unless it `may_change`. Each
/// back end derives a class whose destructor frees the memory.
struct Buffer {
  void* data = nullptr;
  std::size_t bytes = 0;
  Device device;
  mutable std::atomic<Exposure> exposure{Exposure::none};
  /// Other arrangements of these contents, such as a packed weight.
  Memo<DerivedName, BufferPtr> repacked;
  /// Both are runtime/versions.hpp's. The first is null unless the host counts its writes.
  std::shared_ptr<runtime::HostVersion> version;
  mutable std::weak_ptr<runtime::Backup> backup;
  /// A scope that starts an epoch can tell the buffers that it makes from older ones.
  static inline constinit std::atomic<u64> epochs{0};
  u64 epoch = epochs.load(std::memory_order_relaxed);
  /// Whether it is a map or the like, which a cache may drop and build again.
  bool derived = Building::under_way();

  /// If so, nothing may be kept with it or under its address, and it may be misaligned. An
  /// `Evaluated` operand never is.
  bool may_change() const { return exposure.load(std::memory_order_relaxed) > Exposure::frozen; }

  /// For the parts of one table, which are built together. `part` is a small number.
  void keep(u64 part, BufferPtr other) const {
    repacked.get({"part", part}, [&] { return std::move(other); });
  }
  const BufferPtr& kept(u64 part) const {
    return repacked.get({"part", part}, [] { return nullptr; });
  }

  template <class T>
  T* as() const {
    return static_cast<T*>(data);
  }
};

/// With all that is kept with it.
inline std::size_t bytes_of(const BufferPtr& buffer) {
  if (!buffer) return 0;
  std::size_t total = buffer->bytes;
  buffer->repacked.for_each(
      [&](const DerivedName&, const BufferPtr& other) { total += bytes_of(other); });
  return total;
}
inline std::size_t bytes_of(const Once<BufferPtr>& buffer) {
  return buffer.ready() ? bytes_of(*buffer.peek()) : 0;
}

/// The contents of a buffer that may be absent.
template <class T>
T* data_of(const BufferPtr& buffer) {
  return buffer ? buffer->as<T>() : nullptr;
}

}  // namespace espalier::detail
