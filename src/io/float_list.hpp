// A growing list of floats, for the numbers of a large file.
#pragma once

#include <algorithm>

#include "cpu/host_memory.hpp"

namespace espalier::detail {

/// Unlike a vector, it takes memory from the pool of tensors and does not zero it. Touching fresh
/// pages would take longer than converting a binary file does.
class FloatList {
 public:
  std::size_t size() const { return size_; }
  bool empty() const { return size_ == 0; }
  float* data() const { return buffer_ ? buffer_->as<float>() : nullptr; }
  float& operator[](std::size_t at) const { return buffer_->as<float>()[at]; }

  void reserve(std::size_t count) {
    if (count <= capacity_) return;
    auto larger = std::make_shared<cpu::HostBuffer>(count * sizeof(float));
    std::copy_n(data(), size_, larger->as<float>());
    buffer_ = std::move(larger);
    capacity_ = count;
  }
  /// New elements are uninitialised.
  void resize(std::size_t count) {
    reserve(count);
    size_ = count;
  }
  void push_back(float value) {
    if (size_ == capacity_) reserve(2 * size_ + 64);
    (*this)[size_++] = value;
  }
  /// The list's own memory, if it has no room to spare. Otherwise null.
  BufferPtr exact_buffer() const { return size_ == capacity_ ? buffer_ : nullptr; }

 private:
  std::shared_ptr<cpu::HostBuffer> buffer_;
  std::size_t size_ = 0, capacity_ = 0;
};

}  // namespace espalier::detail
