// Buffers that the host program may write to: when a packed weight is still valid, and how a buffer
// is saved for the backward pass.
//
// A backward pass uses the values that its forward pass saw, or throws. How a buffer is saved
// depends on its kind:
//
//   owned by the library    Saved by reference. If it is exported later, `back_up` copies it then.
//   borrowed or exported    It may change at any time, so it is copied when it is saved.
//   with a host's version   Saved by reference. The backward pass throws if the version changed.
//   a CUDA graph's result   Each replay rewrites it. A captured forward pass saves it by reference,
//                           because that pass is replayed too. Any other pass copies it.
#pragma once

#include <functional>
#include <optional>
#include <utility>

#include "core/buffer.hpp"
#include "espalier/core/dtype.hpp"

namespace espalier::detail::runtime {

/// The version of a borrowed buffer, based on a write counter that the host keeps, as PyTorch does.
struct HostVersion {
  /// The host's write count, and the library's.
  using Stamp = std::pair<u64, u64>;

  HostVersion(const Buffer& memory, std::function<u64()> its_read, bool misses);
  HostVersion(const HostVersion&) = delete;
  ~HostVersion();

  /// Changes the version of every buffer that shares bytes with `written`.
  static void count_write(const Buffer& written);

  Stamp now() const { return {read(), own_writes.load()}; }

  const std::function<u64()> read;
  /// Whether some writes leave the counter unchanged, so that it cannot validate a packed weight.
  const bool misses_writes;
  const u64 first, last;
  /// Counts the writes made by `eval_into` or through an export, which the host's counter misses.
  std::atomic<u64> own_writes{0};

  /// Kernels read `view` for as long as the version equals `viewed`. Packed weights are cached on
  /// the view, so replacing it invalidates them.
  ShortMutex mutex;
  BufferPtr view;
  Stamp viewed;
};

/// A temporary `Buffer` over the same memory. Whatever is cached on the view is freed with it.
BufferPtr passing_view(const BufferPtr& buffer);

/// Returns an aligned buffer for kernels to read in place of one that may change. If a version
/// shows that nothing was written since the last call, it returns the same view, with its packed
/// weights.
BufferPtr current_view(const BufferPtr& buffer, DType dtype);

/// Lets a backward pass recover a buffer's current contents. It does not keep the buffer alive.
class SavedVersion {
 public:
  SavedVersion() = default;
  SavedVersion(const Buffer& buffer, DType dtype);

  /// Returns the saved contents, or throws if they were overwritten. `buffer` must be the one that
  /// was given to the constructor.
  BufferPtr contents(const BufferPtr& buffer) const;

 private:
  std::shared_ptr<Backup> backup_;
  std::optional<HostVersion::Stamp> stamp_;
};

/// Copies a buffer's contents if a `SavedVersion` still refers to them. It must be called after the
/// buffer has become writable, and before the host learns its address. `replayed` says whether a
/// CUDA graph's replays write to the buffer.
void back_up(const Buffer& buffer, bool replayed);

}  // namespace espalier::detail::runtime
