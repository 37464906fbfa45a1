// A set's coordinates.
#pragma once

#include <functional>

#include "coords/layout.hpp"
#include "kernels/coords/entry.hpp"
#include "runtime/devices.hpp"

namespace espalier::detail {

/// int32 [rows, 4], which may be written only when something asks for it.
class Coords {
 public:
  /// It must own neither the set nor its layout, whose derived sets may come to own it.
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
    // No sooner, as the child of a fork might have to write them again.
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
