// Memory on a device.
#pragma once

#include <array>
#include <atomic>
#include <cstddef>
#include <memory>
#include <span>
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

/// What the host program (the code that calls the library) may do with a buffer's memory.
enum class Exposure : std::uint8_t {
  none,       ///< The host has never been given the address.
  frozen,     ///< The host may read it, and nobody may ever write it.
  read_only,  ///< The library only reads it, but the host may change it between evaluations.
  writable,   ///< The host may change it, and may also have a result written into it.
  replayed,   ///< The host has no address, but each replay of a CUDA graph rewrites it.
};

/// The key under which derived data is cached on a buffer: the kind of data, such as "packed
/// weight", and the numbers that it depends on.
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

/// A buffer is written once, by the code that allocates it, and is immutable from then on unless
/// `may_change()` is true. That is what makes it safe to cache derived data on it. Each back end
/// derives a class whose destructor frees the memory.
struct Buffer {
  void* data = nullptr;
  std::size_t bytes = 0;
  Device device;
  mutable std::atomic<Exposure> exposure{Exposure::none};
  /// A cache of data derived from these contents, such as a packed weight or an index map.
  Memo<DerivedName, BufferPtr> repacked;
  /// See jit/runtime/versions.hpp for both. `version` is null unless the host counts its writes.
  std::shared_ptr<runtime::HostVersion> version;
  mutable std::weak_ptr<runtime::Backup> backup;
  /// Each buffer records the epoch in which it was made. A scope that increments `epochs` can
  /// therefore tell its own buffers from older ones.
  static inline constinit std::atomic<u64> epochs{0};
  u64 epoch = epochs.load(std::memory_order_relaxed);
  /// Whether this is cached data, such as an index map, which may be dropped and built again.
  bool derived = Building::under_way();

  /// A parameter's elements, or a sparse tensor's channels; otherwise 0. It is only a hint, which
  /// tells layers apart in jit/runtime/open_extents.hpp.
  mutable std::atomic<i64> fixed_size{0};
  /// Whether this is a `runtime::StowedWeight`, which has no `data`.
  bool is_stowed = false;

  /// If true, nothing may be cached on this buffer or keyed by its address, and the data may be
  /// misaligned. It is never true of an `Evaluated` operand.
  bool may_change() const { return exposure.load(std::memory_order_relaxed) > Exposure::frozen; }

  /// `keep` attaches a buffer that was built together with this one, and `kept` retrieves it.
  /// `part` is a small number that the caller chooses to tell such buffers apart.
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

/// The size of a buffer, including everything that is cached on it.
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

/// The buffer's data, or null if there is no buffer.
template <class T>
T* data_of(const BufferPtr& buffer) {
  return buffer ? buffer->as<T>() : nullptr;
}

/// An address in a buffer that a launch or a copy uses.
struct BufferUse {
  const void* data;
  bool written = false;
};
using BufferUses = std::span<const BufferUse>;

}  // namespace espalier::detail
