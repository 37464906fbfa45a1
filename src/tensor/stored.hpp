// Converting between tensors and their buffers.
#pragma once

#include <span>
#include <vector>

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

/// Converts int64 coordinates [N, 4] to int32 through the host, and throws at any that does not
/// fit. Coordinates of another dtype are returned unchanged.
Tensor narrowed_coords(std::string_view op, const Tensor& coords);

/// Items of these lengths, which must add up to the rows of `feats`.
std::shared_ptr<const CoordSet> items_of_lengths(std::string_view op, const Type& feats,
                                                 const std::vector<i64>& lengths);

/// The elements in a row: all the channels of a sparse row, or a dense tensor's last axis.
i64 row_width(const Type& type);

/// Evaluates statements that do not depend on each other, as `runtime::execute_each` does. There is
/// at least one, and each has an operand.
std::vector<std::vector<TermPtr>> evaluate_each(std::span<const std::vector<Arg>> statements);

}  // namespace espalier::detail
