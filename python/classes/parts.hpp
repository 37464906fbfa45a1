// The parts of the module, and what they share.
#pragma once

#include <span>

#include "calls/options.hpp"
#include "espalier/core/scalar_op.hpp"

namespace espalier::detail::python {

void bind_runtime(nb::module_& module);
void bind_tensors(nb::module_& module);
void bind_ragged(nb::module_& module);
void bind_coordinate_set(nb::module_& module);
void bind_evaluation(nb::module_& module);
void bind_elementwise(nb::module_& module);
void bind_scalar_op(nb::module_& module);
void bind_masked(nb::module_& module);
void bind_matrix(nb::module_& module);
void bind_quantized(nb::module_& module);
void bind_rows(nb::module_& module);
void bind_point_to_voxel(nb::module_& module);

/// The signatures that PyTorch has and the entries lack. The first are tried before the entries.
void define_torch_forms();
void define_short_forms();
/// The overloads for masked tensors and for sparse matrices.
void define_masked_ops();
void define_matrix_ops();

/// Applies an op to tensors, arrays, masked tensors, numbers or formulas.
nb::object elementwise_op(const ScalarOp& op, std::span<const nb::handle> operands);
bool is_elementwise_operand(nb::handle value);

/// Gives a class the arithmetic operators, which are elementwise.
void add_operators(nb::handle owner);

bool is_formula(nb::handle value);
nb::object formula_op(const ScalarOp& op, std::span<const nb::handle> operands);

/// Python's `MaskedTensor`. Both parts are tensors of ours.
struct MaskedObject {
  nb::object values, mask;
};

/// The tensor, which the caller knows to be one of ours.
inline AnyTensor& tensor_in(nb::handle value) { return *as_tensor(value); }

/// The `Convert` of a method's own tensor, which is neither read nor evaluated.
template <>
struct Convert<AnyTensor> {
  static std::string annotation() { return "AnyTensor"; }
  static bool accepts(nb::handle value) { return as_tensor(value) != nullptr; }
  static AnyTensor& from(nb::handle value, Call& call) {
    call.rows(value);
    return tensor_in(value);
  }
};

}  // namespace espalier::detail::python
