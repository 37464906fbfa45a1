// Seeded inputs, each in two forms: the oracle's and the library's.
#pragma once

#include <cstdint>
#include <functional>
#include <random>
#include <vector>

#include "espalier/tensor/sparse_tensor.hpp"
#include "oracle/array.hpp"
#include "oracle/layers.hpp"

namespace es = espalier;

/// On the default device. The oracle does the conversions, so no kernel runs.
es::Tensor upload(const oracle::Array& values, es::DType dtype = es::float32);
es::Tensor upload(const oracle::Voxels& voxels);
oracle::Array download(const es::Tensor& tensor);

/// NaN, then every number in `groups` and its negative.
oracle::Array with_both_signs(const std::vector<std::vector<double>>& groups);

/// The same numbers twice.
template <class Kind>
struct Twin {
  oracle::Array plain;
  Kind tensor;
};

/// Rounds `values` to `dtype` on both sides.
Twin<es::Tensor> twin(const oracle::Array& values, es::DType dtype = es::float32);

/// The same voxels twice.
struct Cloud {
  oracle::Voxels voxels;
  es::CoordinateSet set;

  explicit Cloud(oracle::Voxels listed, const es::Declared& declared = {});

  std::int64_t rows() const { return std::ssize(voxels); }
  /// From one entry for each item to one for each row.
  oracle::Array spread(const oracle::Array& per_item) const;
};

/// Draws the same numbers with every standard library, which its distributions would not.
class Samples {
 public:
  explicit Samples(std::uint64_t seed) : engine_(seed) {}

  std::int64_t below(std::int64_t bound);
  double between(double low, double high);

  /// Uniform in [low, high).
  oracle::Array array(const oracle::Sizes& shape, double low = -2, double high = 2);

  /// `lengths[i]` distinct voxels for item i, unsorted, in the cube from `corner` with that `side`.
  oracle::Voxels voxels(const oracle::Sizes& lengths, int side, int corner = 0);
  oracle::Voxels voxels(const oracle::Sizes& lengths, oracle::Triple sides, int corner);
  /// Likewise, in a cube that leaves each voxel with some neighbours and without others.
  Cloud cloud(const oracle::Sizes& lengths);

  Twin<es::Tensor> dense(const oracle::Sizes& shape, es::DType dtype = es::float32);
  /// From 0 to 3, or booleans, so that short sums and products are exact in any dtype.
  Twin<es::Tensor> whole(const oracle::Sizes& shape, es::DType dtype);
  /// Outputs first, and scaled so that a product is about as large as its input.
  Twin<es::Tensor> weight(const oracle::Sizes& shape, es::DType dtype = es::float32);
  Twin<es::SparseTensor> sparse(const Cloud& cloud, oracle::Sizes row_shape,
                                es::DType dtype = es::float32);

  /// If set, it sees and may change each real tensor that those four draw.
  std::function<void(Twin<es::Tensor>&)> on_draw;

 private:
  Twin<es::Tensor> drawn(const oracle::Array& values, es::DType dtype) const;

  std::mt19937_64 engine_;
};
