// What precedes the tensors in a safetensors file: a 64-bit length, then that much JSON.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "espalier/core/shape.hpp"
#include "io/element_type.hpp"
#include "io/file.hpp"

namespace espalier::detail {

struct TensorEntry {
  std::string name;
  const ElementType* type;
  Shape shape;
  /// The offset of the tensor's data from the end of the header.
  std::int64_t begin = 0;

  std::int64_t bytes() const { return shape.numel() * static_cast<std::int64_t>(type->size); }
  std::int64_t end() const { return begin + bytes(); }
};

struct SafetensorsHeader {
  /// In the file's order, without gaps.
  std::vector<TensorEntry> entries;
  std::map<std::string, std::string> metadata;
};

/// Reads the header, and checks that its entries cover the rest of the file exactly. It leaves the
/// file at the first tensor.
SafetensorsHeader read_safetensors_header(InputFile& file);

/// Writes the header, padded to a multiple of 8 bytes. It refuses one that could not be read back.
void write_safetensors_header(OutputFile& file, const SafetensorsHeader& header);

}  // namespace espalier::detail
