// What the classes of dense and of ragged tensors share.
#pragma once

#include "bridge/torch.hpp"
#include "classes/parts.hpp"

namespace espalier::detail::python {

inline nb::object array_in(nb::handle self) {
  return tensor_in(self).array(tensor_in(self).library());
}

/// Puts features on rows, which `make` gives for their type. An array is neither copied nor viewed
/// until an op uses it, so it keeps its own strides, version and `requires_grad`.
template <class Make>
nb::object on_rows(Call& call, std::string_view op, nb::handle feats, const Make& make) {
  if (!takes(Takes::dense, feats))
    refuse_type(op, "the features must be Tensor | Array, not ", nb::inst_name(feats).c_str());
  const AnyTensor* ours = as_tensor(feats);
  const nb::handle array = ours != nullptr   ? ours->array_if_any()
                           : is_array(feats) ? feats
                                             : nb::handle();
  const TermPtr given = array ? call.rows(feats) : call.exact_operand(feats);
  // The constructors only read the type.
  const TermPtr placed = call.run([&] { return make(Tensor(given)); });
  if (!array) return call.wrap(placed);
  return to_object({placed->type, nb::borrow(array), call.library()});
}

}  // namespace espalier::detail::python
