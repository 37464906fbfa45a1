// Rows grouped into items of different lengths.
#pragma once

#include <concepts>
#include <cstdint>
#include <vector>

#include "espalier/tensor/tensor.hpp"

namespace espalier {

/// Features [rows, channels…] whose rows belong to consecutive items. Items may be empty.
class VarLenTensor : public detail::Methods<VarLenTensor, VarLenTensor, detail::Handle> {
 public:
  VarLenTensor() = default;
  explicit VarLenTensor(detail::TermPtr term) : Methods(std::move(term)) {}

  VarLenTensor(const Tensor& feats, const std::vector<std::int64_t>& lengths);
  template <std::integral T>
  VarLenTensor(const Tensor& feats, const std::vector<T>& lengths)
      : VarLenTensor(feats, std::vector<std::int64_t>(lengths.begin(), lengths.end())) {}

  /// An item for each tensor, whose first axis is its rows.
  static VarLenTensor from_tensor_list(const std::vector<Tensor>& feats);

  /// Evaluates an expression.
  template <detail::Deferred E>
  VarLenTensor(const E& expression)
      : VarLenTensor(
            detail::evaluate(detail::Access::lower(detail::as_kind<VarLenTensor>(expression)))) {}
};

}  // namespace espalier
