// Sparse tensors whose voxels the oracle knows too, for the ops that change them.
#pragma once

#include <vector>

#include "espalier/expr/lazy.hpp"
#include "oracle/sparse.hpp"
#include "support/samples.hpp"

using LazyDense = es::Lazy<es::Tensor>;
using LazySparse = es::Lazy<es::SparseTensor>;

inline es::Int3 int3(oracle::Triple sides) { return {sides[0], sides[1], sides[2]}; }

/// The items' lengths that each such op is tested on: a usual batch, a tiny one with empty items,
/// one with no rows, and one with no items.
const std::vector<oracle::Sizes>& batches();

/// Voxels lie in a box, in no order.
struct Setting {
  oracle::Sizes row = {6};
  es::DType dtype = es::float32;
  oracle::Triple box = {7, 5, 6};
  int corner = -3;
  /// Declares the box, moved to the origin, as the grid.
  bool grid = false;
};

struct Scene {
  oracle::Sparse plain;
  es::SparseTensor tensor;

  explicit Scene(const oracle::Sparse& given, es::DType dtype = es::float32);
  /// Reals lie within ±2, and integers within ±100.
  Scene(Samples& samples, const oracle::Sizes& lengths, const Setting& setting = {});

  const oracle::Array& feats() const { return plain.feats; }
  /// The same items without their coordinates.
  es::VarLenTensor varlen() const { return {tensor.feats(), plain.lengths()}; }
};

/// About half of it is true.
Twin<es::Tensor> random_mask(Samples& samples, const oracle::Sizes& shape);
