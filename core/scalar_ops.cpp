// The scalar ops that the IR itself needs. The others are in src/catalog.
#include "espalier/core/formula_compiler.hpp"

namespace espalier::detail::scalar_ops {

constexpr ScalarOp copy = compile_formula<copy_formula>("copy", Typing::same);
constexpr ScalarOp add = compile_formula<add_formula>("add", Typing::modular);
constexpr ScalarOp sub = compile_formula<sub_formula>("sub", Typing::modular);
constexpr ScalarOp mul = compile_formula<mul_formula>("mul", Typing::modular);

}  // namespace espalier::detail::scalar_ops
