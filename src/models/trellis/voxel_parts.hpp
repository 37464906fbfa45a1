// What the code that reads `Voxels` and `TexturedMesh` shares.
#pragma once

#include <span>

#include "espalier/models/trellis/mesh.hpp"

namespace espalier::models::trellis {

/// Throws unless there are voxels, and their parts have the right shapes.
void check_voxels(const char* op, const Voxels& voxels);
/// Throws unless the parts have the right types and shapes, and the faces name vertices that exist.
void check_mesh(const char* op, const TexturedMesh& mesh);

SparseTensor material_or_clay(const Voxels& voxels);

/// Rounds values from 0 to 1 to bytes.
Dense as_bytes(const Dense& values);

/// Copies a tensor's elements to the host, as they are stored.
std::string bytes_of(const Tensor& tensor);
/// The same, as one `Row` for each of its rows. The sizes must agree.
template <class Row>
std::vector<Row> rows_as(const Tensor& tensor) {
  std::vector<Row> rows(tensor.nbytes() / sizeof(Row));
  tensor.copy_bytes_to(rows.data());
  return rows;
}

template <class Range>
std::string_view view_of(const Range& values) {
  return {reinterpret_cast<const char*>(values.data()), std::span(values).size_bytes()};
}

}  // namespace espalier::models::trellis
