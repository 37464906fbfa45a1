// What a device does for the library.
#pragma once

#include <cstddef>
#include <memory>
#include <string>

#include "core/memo.hpp"
#include "emit/kernel.hpp"
#include "emit/target.hpp"
#include "ir/buffer.hpp"

namespace espalier::detail {

/// A loaded kernel. It lives as long as the process.
class Kernel {
 public:
  virtual ~Kernel() = default;
  /// `arguments` points to the kernel's one argument, a struct that begins with `rows`.
  virtual void launch(const void* arguments, i64 rows, const Blocking& blocking) const = 0;
};

/// Work is done, or queued, in the order of the calls. A back end is never destroyed, so tensors
/// may outlive `main`.
class Backend {
 public:
  virtual ~Backend() = default;

  virtual std::string name() const = 0;
  virtual Target target() const = 0;

  /// Aligned to 64 bytes at least.
  virtual BufferPtr allocate(std::size_t bytes) = 0;
  /// The host's memory is free to change when these return.
  virtual void upload(void* to, const void* from, std::size_t bytes) = 0;
  virtual void download(void* to, const void* from, std::size_t bytes) = 0;
  virtual void fill(int* to, int value, std::size_t count) = 0;
  virtual void synchronize() = 0;

  /// From memory, else from the disk cache, else by compiling it.
  const Kernel& kernel(const KernelSource& source);

 private:
  /// `text` is self-contained, and defines the function `name`.
  virtual std::unique_ptr<const Kernel> load(const std::string& text, const std::string& name) = 0;

  Memo<std::string, std::unique_ptr<const Kernel>> kernels_;
};

/// One text that defines all of `sources`.
std::string assemble(const std::vector<KernelSource>& sources);

}  // namespace espalier::detail
