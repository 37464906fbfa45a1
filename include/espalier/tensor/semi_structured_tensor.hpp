// 2:4 sparsity: along each row of a matrix, at most two of each four elements are not zero.
#pragma once

#include "espalier/tensor/tensor.hpp"

namespace espalier {

/// A floating-point matrix [Co, Ci] that is known to have 2:4 sparsity. Every op accepts it as an
/// ordinary matrix. As the weight of `linear`, it uses a GPU's sparse tensor cores. Unless it
/// requires a gradient, only its compressed form is kept.
class SparseSemiStructuredTensor : public Lazy<Tensor> {
 public:
  SparseSemiStructuredTensor() = default;
  /// Throws unless `dense` has 2:4 sparsity. The check waits for the device.
  explicit SparseSemiStructuredTensor(const Tensor& dense);
  /// Builds the matrix from the compressed form that `values()` and `indices()` return.
  SparseSemiStructuredTensor(const Tensor& values, const Tensor& indices);

  /// Returns [Co, Ci / 2]: the two kept elements of each group of four, which may be zero.
  Tensor values() const;
  /// Returns uint8 [Co, Ci / 2]: each value's index in its group of four. Each pair ascends.
  Tensor indices() const;
  /// Expands the matrix to [Co, Ci].
  Tensor to_dense() const { return dense_; }

  using Lazy::to;
  /// Moves the matrix to a device. `cpu` and `cuda` are short forms.
  SparseSemiStructuredTensor to(Device target) const;
  SparseSemiStructuredTensor cpu() const { return to(Device::cpu()); }
  SparseSemiStructuredTensor cuda(int index = 0) const { return to(Device::cuda(index)); }

 private:
  Lazy<Tensor> dense_;
};

/// Compresses a weight that has 2:4 sparsity, and throws if it does not. `prune_semi_structured`
/// gives a weight that pattern.
inline SparseSemiStructuredTensor to_sparse_semi_structured(const Tensor& weight) {
  return SparseSemiStructuredTensor(weight);
}

/// Zeroes the two elements of smallest magnitude in each group of four. In a tie the earlier
/// element is kept, and NaN counts as infinite. Gradients flow to the kept elements. Throws unless
/// `weight` is a floating-point matrix whose columns are a multiple of 4.
Lazy<Tensor> prune_semi_structured(const Lazy<Tensor>& weight);

}  // namespace espalier
