// Cutting each item's voxels into runs along a curve.
#pragma once

#include <map>

#include "espalier/models/point_transformer.hpp"

namespace espalier::models {

/// Tensors of row numbers, for `index_select`.
struct Patches {
  /// One item for each patch. An item's last patch may have few queries; its keys are still a whole
  /// patch, the item's last.
  VarLenTensor queries, keys;
  /// Where each voxel is among the queries.
  SparseTensor inverse;
};

/// The patches of one scale's voxels. The encoder and the decoder share them.
class Serialization {
 public:
  /// Coordinates lie below 2^`depth`.
  Serialization(const Lazy<SparseTensor>& x, int depth, std::vector<Curve> curves);

  /// For the block with that number in its stage.
  const Patches& patches(std::size_t block, int size);

 private:
  SparseTensor cells_;
  int depth_;
  std::vector<Curve> curves_;
  std::map<std::pair<Curve, int>, Patches> made_;
};

}  // namespace espalier::models
