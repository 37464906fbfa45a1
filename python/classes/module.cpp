// The extension module, espalier._native.
#include "bridge/statement.hpp"
#include "classes/parts.hpp"
#include "listed/entries.hpp"

NB_MODULE(_native, module) {
  using namespace espalier::detail::python;
  module.doc() = "The compiled part of the package espalier.";
  // Functions and their defaults live as long as the process.
  nb::set_leak_warnings(false);

  bind_runtime(module);
  bind_statement(module);
  bind_coordinate_set(module);
  bind_tensors(module);
  bind_ragged(module);
  bind_evaluation(module);
  bind_scalar_op(module);
  bind_masked(module);
  bind_matrix(module);
  bind_quantized(module);
  bind_rows(module);
  bind_point_to_voxel(module);

  define_torch_forms();
  define_entries();
  bind_elementwise(module);
  define_short_forms();
  define_masked_ops();
  define_matrix_ops();
  publish(module);
}
