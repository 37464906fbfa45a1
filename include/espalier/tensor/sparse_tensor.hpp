// Features on the occupied voxels of a 3D grid.
#pragma once

#include <array>
#include <vector>

#include "espalier/tensor/coordinate_set.hpp"
#include "espalier/tensor/varlen_tensor.hpp"

namespace espalier {

/// Features [N, channels…], with one row for each voxel of a `CoordinateSet`. Rows keep the order
/// in which they were given.
///
/// A `SparseTensor` is also a `VarLenTensor`, and the static C++ type decides how it behaves.
/// Through a `const VarLenTensor&` it is only its rows, so `to_dense()` pads those instead of
/// filling a volume.
class SparseTensor : public detail::Methods<SparseTensor, SparseTensor, VarLenTensor> {
 public:
  SparseTensor() = default;
  ESPALIER_DETAIL_HANDLE(SparseTensor)
  explicit SparseTensor(detail::TermPtr term) : Methods(std::move(term)) {}

  /// `coords` is int32 or int64 [N, 4], with rows of (item, x, y, z). It is moved to the device of
  /// `feats`, and checked as the constructor of `CoordinateSet` describes.
  SparseTensor(const Tensor& feats, const Tensor& coords, const Declared& declared = {});

  /// Places features on an existing coordinate set, and shares every map that has been built on it.
  SparseTensor(const Tensor& feats, const CoordinateSet& set);

  /// Builds a batch with one item for each pair of features and coordinates. Coordinates are
  /// [rows, 3], or [rows, 4] whose item column is ignored.
  static SparseTensor from_tensor_list(const std::vector<Tensor>& feats,
                                       const std::vector<Tensor>& coords);

  /// Fills every voxel from `box[0..2]` to `box[3..5]` inclusive with `value`. The rows are sorted.
  /// `shape` is (items, channels…).
  static SparseTensor full(const std::array<int, 6>& box, const Shape& shape, double value,
                           TensorOptions options = {});

  /// Evaluates an expression.
  template <detail::Deferred E>
  SparseTensor(const E& expression)
      : SparseTensor(detail::evaluate(detail::lowered(detail::as_kind<SparseTensor>(expression)))) {
  }
};

}  // namespace espalier
