// Memory that the host may write to, and what the library derives from it or saves of it.
//
// A backward pass uses the values that its forward pass saw, or throws. How depends on the buffer:
//
//   the library's own       It is shared. If it is exported later, `back_up` copies it then.
//   borrowed or exported    It may change at any time, so it is copied when it is saved.
//   with a host's version   It is shared, and the backward pass throws if the version has changed.
//   a graph's result        Each replay writes it. A captured forward pass shares it, because that
//                           pass is replayed too; any other copies it.
#pragma once

#include <functional>
#include <optional>
#include <utility>

#include "core/buffer.hpp"
#include "espalier/core/dtype.hpp"

namespace espalier::detail::runtime {

/// The host's count of its writes to a borrowed buffer.
struct HostVersion {
  /// The host's count, and the library's.
  using Stamp = std::pair<u64, u64>;

  HostVersion(const Buffer& memory, std::function<u64()> its_read, bool misses);
  HostVersion(const HostVersion&) = delete;
  ~HostVersion();

  /// Changes the version of every buffer that shares bytes with `written`.
  static void count_write(const Buffer& written);

  Stamp now() const { return {read(), own_writes.load()}; }

  const std::function<u64()> read;
  const bool misses_writes;
  const u64 first, last;
  /// By `eval_into`, or through an export.
  std::atomic<u64> own_writes{0};

  /// What kernels read while the version is `viewed`. Packed weights are kept with it.
  ShortMutex mutex;
  BufferPtr view;
  Stamp viewed;
};

/// The same memory in a buffer of its own, so that what is kept with that goes when it does.
BufferPtr passing_view(const BufferPtr& buffer);

/// What kernels read in place of a buffer that may change. It is aligned. It is the same one as
/// last time if a version shows that nothing has been written since.
BufferPtr current_view(const BufferPtr& buffer, DType dtype);

/// The way back to the contents that a buffer has now. It does not keep the buffer alive.
class SavedVersion {
 public:
  SavedVersion() = default;
  SavedVersion(const Buffer& buffer, DType dtype);

  /// `buffer` is the one that this was made from. Throws if those contents are gone.
  BufferPtr contents(const BufferPtr& buffer) const;

 private:
  std::shared_ptr<Backup> backup_;
  std::optional<HostVersion::Stamp> stamp_;
};

/// Must be called after a buffer has become writable, and before the host learns its address.
/// `replayed` tells whether a graph wrote it until then.
void back_up(const Buffer& buffer, bool replayed);

}  // namespace espalier::detail::runtime
