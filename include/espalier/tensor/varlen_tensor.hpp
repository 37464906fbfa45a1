// Rows grouped into items of different lengths.
#pragma once

#include <concepts>
#include <cstdint>
#include <initializer_list>
#include <vector>

#include "espalier/tensor/tensor.hpp"

namespace espalier {

/// Features [rows, channels…] whose rows belong to consecutive items. Items may be empty.
class VarLenTensor : public detail::Methods<VarLenTensor, VarLenTensor, detail::Handle> {
 public:
  VarLenTensor() = default;
  ESPALIER_DETAIL_HANDLE(VarLenTensor)
  explicit VarLenTensor(detail::TermPtr term) : Methods(std::move(term)) {}

  /// Gives item i the next `lengths[i]` rows of `feats`. Throws unless the lengths are not negative
  /// and add up to the number of rows.
  VarLenTensor(const Tensor& feats, const std::vector<std::int64_t>& lengths);
  template <std::integral T>
  VarLenTensor(const Tensor& feats, const std::vector<T>& lengths)
      : VarLenTensor(feats, std::vector<std::int64_t>(lengths.begin(), lengths.end())) {}

  /// Item i gets the rows from `offsets[i]` to `offsets[i + 1]`. The first offset is 0, and the
  /// last is the number of rows. A tensor of offsets is int32 or int64, on any device.
  static VarLenTensor from_offsets(const Tensor& feats, const Tensor& offsets);
  static VarLenTensor from_offsets(const Tensor& feats, const std::vector<std::int64_t>& offsets);
  static VarLenTensor from_offsets(const Tensor& feats,
                                   std::initializer_list<std::int64_t> offsets) {
    return from_offsets(feats, std::vector(offsets));
  }

  /// Builds a batch with one item for each tensor. Each tensor's first axis counts its rows.
  static VarLenTensor from_tensor_list(const std::vector<Tensor>& feats);

  /// Evaluates an expression.
  template <detail::Deferred E>
  VarLenTensor(const E& expression)
      : VarLenTensor(detail::evaluate(detail::lowered(detail::as_kind<VarLenTensor>(expression)))) {
  }
};

}  // namespace espalier
