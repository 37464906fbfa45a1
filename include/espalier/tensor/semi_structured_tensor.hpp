// 2:4 sparsity: along each row of a matrix, at most two of each four elements are not zero.
#pragma once

#include "espalier/tensor/tensor.hpp"

namespace espalier {

/// A floating-point matrix [Co, Ci] that is known to be 2:4. To every op it is that matrix; as the
/// weight of `linear` it goes to a GPU's sparse tensor cores.
class SparseSemiStructuredTensor : public Lazy<Tensor> {
 public:
  SparseSemiStructuredTensor() = default;
  /// Checks the pattern, and waits for the answer.
  explicit SparseSemiStructuredTensor(const Tensor& dense);
  /// From the compressed form that `values()` and `indices()` give.
  SparseSemiStructuredTensor(const Tensor& values, const Tensor& indices);

  /// [Co, Ci / 2]: two of each four elements, with zeros where fewer are there.
  Tensor values() const;
  /// uint8 [Co, Ci / 2]: each value's place among its four. The two places ascend.
  Tensor indices() const;
  const Tensor& to_dense() const { return dense_; }

  using Lazy::to;
  SparseSemiStructuredTensor to(Device target) const;
  SparseSemiStructuredTensor cpu() const { return to(Device::cpu()); }
  SparseSemiStructuredTensor cuda(int index = 0) const { return to(Device::cuda(index)); }

 private:
  Tensor dense_;
};

inline SparseSemiStructuredTensor to_sparse_semi_structured(const Tensor& weight) {
  return SparseSemiStructuredTensor(weight);
}

/// Zeroes the two of each four that are least in magnitude. Of equals the earlier is kept, and NaN
/// counts as infinite.
Lazy<Tensor> prune_semi_structured(const Lazy<Tensor>& weight);

}  // namespace espalier
