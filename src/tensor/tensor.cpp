#include "espalier/tensor/tensor.hpp"

#include <algorithm>

#include "autograd/tape/replay.hpp"
#include "core/text.hpp"
#include "kernels/half.hpp"
#include "kernels/statement.hpp"
#include "runtime/devices.hpp"
#include "tensor/stored.hpp"

namespace espalier {
namespace {

template <class T>
Tensor from_values(const std::vector<T>& values, const Shape& shape, DType dtype) {
  if (std::ssize(values) != shape.numel()) {
    detail::fail("Tensor", "the shape ", shape, " has ", shape.numel(), " elements, but there are ",
                 values.size(), " values");
  }
  return Tensor::from_bytes(values.data(), shape, dtype);
}

template <class To, class Stored>
std::vector<To> read_as(const Tensor& tensor) {
  std::vector<Stored> stored =
      detail::runtime::download<Stored>(*buffer_of(tensor), tensor.numel());
  if constexpr (std::is_same_v<To, Stored>) {
    return stored;
  } else {
    std::vector<To> values(stored.size());
    std::ranges::transform(stored, values.begin(), [](Stored element) {
      const auto wide = kernels::widen(element);
      if constexpr (std::is_integral_v<To> && std::is_floating_point_v<decltype(wide)>) {
        return kernels::truncated<To>(wide);
      } else {
        return static_cast<To>(wide);
      }
    });
    return values;
  }
}

template <class To>
std::vector<To> read(const Tensor& tensor) {
  switch (tensor.dtype()) {
    case boolean:
    case uint8: return read_as<To, std::uint8_t>(tensor);
    case int8: return read_as<To, std::int8_t>(tensor);
    case int32: return read_as<To, std::int32_t>(tensor);
    case int64: return read_as<To, std::int64_t>(tensor);
    case float16: return read_as<To, kernels::f16>(tensor);
    case bfloat16: return read_as<To, kernels::bf16>(tensor);
    default: return read_as<To, float>(tensor);
  }
}

}  // namespace

Tensor::Tensor(const std::vector<float>& values, const Shape& shape)
    : Tensor(from_values(values, shape, DType::float32)) {}
Tensor::Tensor(const std::vector<std::int32_t>& values, const Shape& shape)
    : Tensor(from_values(values, shape, int32)) {}
Tensor::Tensor(const std::vector<std::int64_t>& values, const Shape& shape)
    : Tensor(from_values(values, shape, int64)) {}
Tensor::Tensor(const std::vector<std::uint8_t>& values, const Shape& shape)
    : Tensor(from_values(values, shape, uint8)) {}
Tensor::Tensor(const std::vector<std::int8_t>& values, const Shape& shape)
    : Tensor(from_values(values, shape, int8)) {}
Tensor::Tensor(const std::vector<bool>& values, const Shape& shape)
    : Tensor(from_values(std::vector<std::uint8_t>(values.begin(), values.end()), shape, boolean)) {
}

Tensor Tensor::from_bytes(const void* bytes, const Shape& shape, DType dtype, Device device) {
  const std::size_t size = shape.numel() * size_of(dtype);
  if (bytes == nullptr && size > 0) detail::fail("from_bytes", "the pointer is null");
  detail::Replay::upload(bytes, size);
  if (dtype != boolean)
    return stored_tensor(detail::runtime::upload(device, bytes, size), shape, dtype);
  // Kernels count on a boolean being 0 or 1.
  const auto* first = static_cast<const std::uint8_t*>(bytes);
  std::vector<std::uint8_t> flags(size);
  std::transform(first, first + size, flags.begin(), [](std::uint8_t flag) { return flag != 0; });
  return stored_tensor(detail::runtime::upload(device, flags), shape, dtype);
}

void Tensor::copy_bytes_to(void* bytes) const {
  if (bytes == nullptr && nbytes() > 0) detail::fail("copy_bytes_to", "the pointer is null");
  detail::runtime::backend(device()).download(bytes, buffer_of(*this)->data, nbytes());
}

std::vector<float> Tensor::floats() const { return read<float>(*this); }
std::vector<std::int64_t> Tensor::integers() const { return read<std::int64_t>(*this); }

}  // namespace espalier
