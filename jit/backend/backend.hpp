// What a device does for the library.
#pragma once

#include <cstddef>
#include <memory>
#include <string>

#include "backend/kernel_table.hpp"
#include "codegen/kernel.hpp"
#include "codegen/target.hpp"
#include "core/buffer.hpp"

namespace espalier::detail::backend {

/// A loaded kernel.
class Kernel : public std::enable_shared_from_this<Kernel> {
 public:
  virtual ~Kernel() = default;
  /// `arguments` points to the kernel's one argument, a struct of `bytes` that begins with `rows`.
  /// It must itself point into each buffer that the kernel uses: that is how a GPU's streams are
  /// ordered, and how a graph finds what to keep.
  virtual void launch(const void* arguments, std::size_t bytes, i64 rows,
                      const codegen::Blocking& blocking) const = 0;
};

/// The time at which a device reached some point in its work.
class Event {
 public:
  virtual ~Event() = default;
  /// Both are of one device. Waits for them.
  virtual double seconds_since(const Event& earlier) const = 0;
};

/// Work is done, or queued on the thread's current stream, in the order of the calls. A back end is
/// never destroyed, so tensors may outlive `main`.
class Backend {
 public:
  virtual ~Backend() = default;

  virtual std::string name() const = 0;
  virtual codegen::Target target() const = 0;

  /// Aligned to 64 bytes at least.
  virtual BufferPtr allocate(std::size_t bytes) = 0;
  /// The host's memory is free to change when these return.
  virtual BufferPtr upload(const void* from, std::size_t bytes) = 0;
  virtual void download(void* to, const void* from, std::size_t bytes) = 0;
  virtual void fill(int* to, int value, std::size_t count) = 0;
  virtual void synchronize() = 0;

  /// At least `count` int32 zeros, for one launch to count in. It must leave them at zero.
  virtual BufferPtr zeroed_counters(std::size_t count);
  /// Lets code outside the library use a buffer in the order of the current stream.
  virtual void hand_over(const Buffer&) {}
  /// What a buffer over the caller's memory must hold, so that `owner` outlives the work that uses
  /// the memory.
  virtual std::shared_ptr<const void> borrow(const Buffer&, std::shared_ptr<const void> owner) {
    return owner;
  }
  /// After the work so far. Null during a capture.
  virtual std::shared_ptr<const Event> now() = 0;

  /// From memory, else from the disk cache, else by compiling it.
  KernelPtr kernel(const codegen::KernelSource& source);
  const KernelTable& kernels() const { return kernels_; }

 private:
  /// `text` is self-contained, and defines the function `name`.
  virtual KernelPtr load(const std::string& text, const std::string& name) = 0;

  KernelTable kernels_;
};

/// Throws an `OutOfMemoryError`.
[[noreturn]] void refuse_allocation(Device device, std::size_t bytes);

/// One text that defines all of `sources`.
std::string assemble(const std::vector<codegen::KernelSource>& sources);

}  // namespace espalier::detail::backend
