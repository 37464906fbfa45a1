// Between tensors and buffers.
#pragma once

#include "espalier/tensor/tensor.hpp"
#include "ir/node.hpp"

namespace espalier::detail {

TermPtr stored_term(const Type& type, BufferPtr buffer);

inline Tensor stored_tensor(BufferPtr buffer, const Shape& shape, DType dtype) {
  const Type type{.shape = shape, .device = buffer->device, .dtype = dtype};
  return Tensor(stored_term(type, std::move(buffer)));
}

/// The buffer of a term that has been evaluated.
inline const BufferPtr& buffer_of(const Term& term) { return term.value->as<ir::Input>()->buffer; }
inline const BufferPtr& buffer_of(const Handle& tensor) { return buffer_of(Access::term(tensor)); }

/// Coordinates [N, 4] as int32. Those that are int64 go through the host, which names any that does
/// not fit; others are given back.
Tensor narrowed_coords(std::string_view op, const Tensor& coords);

/// The elements in one of a type's rows: a sparse row's channels, or a dense tensor's last axis.
i64 row_width(const Type& type);

}  // namespace espalier::detail
