#include "espalier/core/formula_compiler.hpp"
#include "passes/passes.hpp"
#include "runtime/stowed_weight.hpp"

namespace espalier::detail::passes {

constexpr ScalarOp semi_structured_mark =
    as_mark(compile_formula<copy_formula>("semi_structured", Typing::same));

Value semi_structured_gemm(const Gemm& gemm) {
  const ir::Map* mark = gemm.weight->as<ir::Map>();
  if (mark == nullptr || mark->op != &semi_structured_mark) return nullptr;
  Gemm sparse = gemm;
  sparse.weight = operand_of(*gemm.weight, 0);
  sparse.weight = runtime::as_gemm_weight(sparse.weight);
  // The weight may have been reshaped since its 2:4 pattern was checked.
  sparse.how.semi_structured = gemm.how.dense() && gemm.how.source_width % 4 == 0;
  return sparse.node();
}

}  // namespace espalier::detail::passes
