// A host program's memory, played by the back end's own allocations and copies.
#pragma once

#include "io/folder.hpp"
#include "runtime/copies.hpp"
#include "runtime/devices.hpp"
#include "support/testing.hpp"

inline void overwrite(void* to, const std::string& raw) {
  const es::detail::BufferPtr staged =
      es::detail::runtime::upload(es::default_device(), raw.data(), raw.size());
  es::detail::runtime::copy_bytes(staged->device, to, staged->data, raw.size());
}

/// Memory on the default device that the library does not know about. It ends with its elements.
class Foreign {
 public:
  explicit Foreign(const Array& values, es::DType dtype = es::float32, std::size_t skew = 0)
      : shape_(values.shape),
        dtype_(dtype),
        skew_(skew),
        memory_(es::detail::runtime::backend(es::default_device()).allocate(skew + bytes())) {
    write(values);
  }

  void write(const Array& values) const { overwrite(data(), bytes_of(upload(values, dtype_))); }
  Array read() const {
    std::string raw(bytes(), '\0');
    es::detail::runtime::backend(es::default_device()).download(raw.data(), data(), bytes());
    return download(es::Tensor::from_bytes(raw.data(), shape_, dtype_));
  }

  char* data() const { return memory_->as<char>() + skew_; }
  es::Tensor view(bool frozen = false) const {
    return es::from_blob(data(), shape_, dtype_,
                         {.device = es::default_device(), .frozen = frozen});
  }

 private:
  std::size_t bytes() const { return shape_.numel() * es::size_of(dtype_); }

  es::Shape shape_;
  es::DType dtype_;
  std::size_t skew_;
  es::detail::BufferPtr memory_;
};

inline Array seen_through(const Array& memory, std::int64_t first, const oracle::Sizes& shape,
                          const oracle::Sizes& strides) {
  Array seen = Array::zeros(shape);
  for (std::int64_t index = 0; index < std::ssize(seen.values); ++index) {
    std::int64_t place = first, rest = index;
    for (std::size_t axis = shape.size(); axis-- > 0; rest /= shape[axis]) {
      place += rest % shape[axis] * strides[axis];
    }
    seen.values[index] = memory.values.at(place);
  }
  return seen;
}

inline const void* address_of(const es::Tensor& tensor) {
  return es::to_blob(tensor, {.read_only = true}).get();
}
