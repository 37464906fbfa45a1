// Sharing memory with the host program: tensors over its memory, and pointers to a tensor's.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <vector>

#include "espalier/expr/eval.hpp"
#include "espalier/tensor/tensor.hpp"

namespace espalier {

/// The options of `from_blob`.
struct BlobOptions {
  /// The device that the memory is on.
  Device device = {};
  /// The stride of each axis, in elements. Strides may be zero or negative. Empty means row-major.
  std::vector<std::int64_t> strides = {};
  /// Is released when the library no longer refers to the memory. Without an owner, the caller must
  /// keep the memory alive.
  std::shared_ptr<const void> owner = {};
  /// Promises that the memory never changes, so that packed weights and the like can be cached.
  bool frozen = false;
  /// Returns a version number that the host program changes whenever it writes to the memory. A
  /// weight is then packed only once per version. A backward pass needs no copy of the memory, and
  /// throws if the version has changed since its forward pass. Any thread may call the function.
  std::function<std::uint64_t()> version = {};
  /// Set this if some writes leave `version` unchanged, as those through `.data` do in PyTorch.
  /// Only backward passes then rely on the version, and a weight is packed at each evaluation.
  bool version_misses_writes = false;
};

/// Returns a view of the caller's memory, at any alignment, which is read anew at each evaluation.
/// Assigning the view to a `Tensor` shares the memory if it is row-major, and copies it if not.
Lazy<Tensor> from_blob(void* data, const Shape& shape, DType dtype,
                       const BlobOptions& options = {});
/// The read-only form, which cannot be the destination of `eval_into`.
Lazy<Tensor> from_blob(const void* data, const Shape& shape, DType dtype,
                       const BlobOptions& options = {});

/// The options of `to_blob` and `to_dlpack`.
struct ExportOptions {
  /// Promises that the receiver only reads the memory.
  bool read_only = false;
};

/// Returns a pointer to a tensor's row-major elements on its device, which keeps them alive. Writes
/// through it change the tensor, but not what earlier statements saved for a backward pass. Memory
/// that must not change, such as an index map or a mapped file, is copied unless `read_only` is
/// set.
std::shared_ptr<void> to_blob(const Tensor& tensor, ExportOptions options = {});

namespace detail {
void evaluate_into(const std::vector<Tensor>& destinations, const std::vector<Arg>& operands);
}

/// Evaluates expressions together, and writes each to its destination: row-major borrowed memory
/// with the shape and dtype of the expression's features. The expressions may read the
/// destinations, and all of them see the values from before the call.
template <Expression... Es>
requires(sizeof...(Es) > 1) void eval_into(const std::vector<Tensor>& destinations,
                                           const Es&... expressions) {
  detail::evaluate_into(destinations, {detail::lowered(expressions)...});
}

/// Evaluates one expression into borrowed memory. Both forms throw if a destination is const or
/// frozen, or if an expression requires a gradient.
template <Expression E>
void eval_into(const Tensor& destination, const E& expression) {
  detail::evaluate_into({destination}, {detail::lowered(expression)});
}

}  // namespace espalier
