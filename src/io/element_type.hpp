// The element types of safetensors and PyTorch files, and the dtype that each is read as.
#pragma once

#include <cstddef>
#include <span>
#include <string_view>

#include "espalier/tensor/tensor.hpp"
#include "io/file.hpp"

namespace espalier::detail {

struct ElementType {
  std::string_view safetensors_name;
  std::string_view torch_name;
  /// PyTorch's class for a storage of this type. Newer types have none.
  std::string_view torch_storage;
  std::size_t size;
  DType dtype;
  /// Converts `count` elements to `dtype`. Null if the file stores them as `dtype` does.
  void (*convert)(const char* from, void* to, std::size_t count) = nullptr;
};

std::span<const ElementType> element_types();

/// The type that stores `dtype` as it is.
const ElementType& element_type(DType dtype);

/// Refuses a boolean that is neither 0 nor 1, and a uint64 that int64 cannot hold.
void check_elements(const NamedFile& file, std::string_view name, const ElementType& type,
                    std::string_view bytes);

/// Returns a tensor with a copy of the elements, converted to `type.dtype`.
Tensor decoded(const ElementType& type, const char* bytes, const Shape& shape, Device device = {});

}  // namespace espalier::detail
