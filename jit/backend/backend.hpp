// The interface that each device (the CPU, or one GPU) implements.
#pragma once

#include <cstddef>
#include <memory>
#include <string>
#include <vector>

#include "backend/kernel_table.hpp"
#include "core/buffer.hpp"
#include "templates/launch.hpp"
#include "templates/target.hpp"

namespace espalier::detail::backend {

/// A loaded kernel.
class Kernel : public std::enable_shared_from_this<Kernel> {
 public:
  virtual ~Kernel() = default;
  /// `arguments` points to the kernel's one argument, a struct that begins with `rows`. `buffers`
  /// must list every buffer that the kernel uses: a GPU orders its streams by that list, and a CUDA
  /// graph keeps those buffers alive.
  virtual void launch(const void* arguments, BufferUses buffers, i64 rows,
                      const templates::LaunchShape& shape) const = 0;
};

/// The time at which a device reached some point in its work.
class Event {
 public:
  virtual ~Event() = default;
  /// Both events must be from the same device. Waits until the device has reached both.
  virtual double seconds_since(const Event& earlier) const = 0;
};

/// Work runs, or is queued on the thread's current stream, in the order of the calls. A back end is
/// never destroyed, so tensors may outlive `main`.
class Backend {
 public:
  using Sources = std::vector<const templates::KernelSource*>;

  virtual ~Backend() = default;

  virtual std::string name() const = 0;
  virtual templates::Target target() const = 0;

  /// Aligned to 64 bytes at least.
  virtual BufferPtr allocate(std::size_t bytes) = 0;
  /// The caller may reuse the host memory as soon as `upload` or `download` returns.
  virtual BufferPtr upload(const void* from, std::size_t bytes) = 0;
  virtual void download(void* to, const void* from, std::size_t bytes) = 0;
  virtual void fill(int* to, int value, std::size_t count) = 0;
  virtual void synchronize() = 0;

  /// At least `count` int32 counters, all zero, for one launch. The kernel must reset them to zero,
  /// because later launches may get the same buffer.
  virtual BufferPtr zeroed_counters(std::size_t count);
  /// Exports a buffer: code outside the library may then use it on the current stream.
  virtual void hand_over(const Buffer&) {}
  /// Returns a handle for a buffer of borrowed memory to hold. The handle keeps `owner` alive until
  /// all work that uses the memory has finished.
  virtual std::shared_ptr<const void> borrow(const Buffer&, std::shared_ptr<const void> owner) {
    return owner;
  }
  /// An event that follows all work queued so far. Null during a CUDA graph capture.
  virtual std::shared_ptr<const Event> now() = 0;

  /// Returns the kernel if it is loaded, and otherwise loads it from the disk cache or compiles it.
  KernelPtr kernel(const templates::KernelSource& source);
  /// Returns each of `sources` that is not yet loaded, once. The back end may first compile them
  /// together, so that `kernel` finds them in the disk cache.
  Sources prepare(Sources sources);
  const KernelTable& kernels() const { return kernels_; }

 private:
  /// `text` is self-contained, and defines the kernel of `source`.
  virtual KernelPtr load(const std::string& text, const templates::KernelSource& source) = 0;
  /// May put distinct kernels that are about to be loaded into the disk cache, if compiling them
  /// together is faster than one by one. It leaves errors for `load` to report.
  virtual void compile_ahead(const Sources&) {}

  KernelTable kernels_;
};

/// Throws an `OutOfMemoryError`.
[[noreturn]] void refuse_allocation(Device device, std::size_t bytes);

/// Joins `sources` and the kernel templates that they use into one self-contained source file.
std::string assemble(const std::vector<templates::KernelSource>& sources);

}  // namespace espalier::detail::backend
