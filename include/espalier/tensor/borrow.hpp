// Tensors over other people's memory, and other people's views of ours.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <vector>

#include "espalier/expr/eval.hpp"
#include "espalier/tensor/tensor.hpp"

namespace espalier {

struct BlobOptions {
  Device device = {};
  /// In elements, one for each axis; they may be zero or negative. Empty means row-major.
  std::vector<std::int64_t> strides = {};
  /// Released when nothing refers to the memory any more. With none, the caller keeps it alive.
  std::shared_ptr<const void> owner = {};
  /// A promise that the memory never changes, so that what is derived from it can be kept.
  bool frozen = false;
  /// Gives a number that the host changes whenever it writes to the memory. While that stays the
  /// same, a weight is packed only once. A backward pass then needs no copy of the memory, and
  /// throws if the number has changed since its forward pass. Any thread may call it.
  std::function<std::uint64_t()> version = {};
  /// Whether some writes may leave `version` as it is, as those through `.data` do in PyTorch. It
  /// then serves backward passes alone, and a weight is packed at each evaluation.
  bool version_misses_writes = false;
};

/// A view of memory at any alignment, which is read each time that an expression is evaluated.
/// Assigning it to a `Tensor` shares the memory if it is row-major, and copies it if not.
Lazy<Tensor> from_blob(void* data, const Shape& shape, DType dtype,
                       const BlobOptions& options = {});
/// Likewise, but `eval_into` refuses it.
Lazy<Tensor> from_blob(const void* data, const Shape& shape, DType dtype,
                       const BlobOptions& options = {});

struct ExportOptions {
  /// A promise that the receiver only reads.
  bool read_only = false;
};

/// A tensor's row-major elements on its device, which live as long as the pointer does. What is
/// written there shows in the tensor, but not in what earlier statements saved of it. Memory that
/// must not change, such as a map or a mapped file, is copied first unless `read_only` is promised.
std::shared_ptr<void> to_blob(const Tensor& tensor, ExportOptions options = {});

namespace detail {
void evaluate_into(const std::vector<Tensor>& destinations, const std::vector<Arg>& operands);
}

/// Evaluates expressions together, each into row-major borrowed memory with the shape and the dtype
/// of its features. All of them see the values from before the call, even in those same tensors.
template <Expression... Es>
requires(sizeof...(Es) > 1) void eval_into(const std::vector<Tensor>& destinations,
                                           const Es&... expressions) {
  detail::evaluate_into(destinations, {detail::lowered(expressions)...});
}

template <Expression E>
void eval_into(const Tensor& destination, const E& expression) {
  detail::evaluate_into({destination}, {detail::lowered(expression)});
}

}  // namespace espalier
