// A set's coordinates.
#pragma once

#include <functional>

#include "coords/layout.hpp"
#include "kernels/coords/entry.hpp"
#include "runtime/devices.hpp"

namespace espalier::detail {

/// The (item, x, y, z) of each row, as int32 [rows, 4]. The buffer may be filled lazily, on first
/// use.
class Coords {
 public:
  /// Fills the buffer. It must own neither the coordinate set nor its layout: their caches of
  /// derived sets may come to own this function, which would form a cycle.
  using Write = std::function<void(Device device, i64 rows, kernels::Voxel* to)>;

  Coords(const Layout& layout, Write write)
      : device_(layout.device()), rows_(layout.rows()), write_(std::move(write)) {}
  explicit Coords(BufferPtr buffer) {
    buffer_.get([&] { return std::move(buffer); });
  }

  const BufferPtr& buffer() const {
    bool wrote = false;
    const BufferPtr& buffer = buffer_.get([&] {
      BufferPtr written = runtime::allocate<kernels::Voxel>(device_, rows_);
      write_(device_, rows_, written->as<kernels::Voxel>());
      wrote = true;
      return written;
    });
    // Drop `write_` only after the buffer is published, since a forked child may have to run it
    // again.
    if (Write spent; wrote) {
      const NoFork whole;
      spent.swap(write_);
    }
    return buffer;
  }
  const kernels::Voxel* voxels() const { return buffer()->as<kernels::Voxel>(); }
  std::size_t bytes() const { return bytes_of(buffer_); }

 private:
  Device device_;
  i64 rows_ = 0;
  mutable Write write_;
  Once<BufferPtr> buffer_;
};

using CoordsPtr = std::shared_ptr<const Coords>;

}  // namespace espalier::detail
