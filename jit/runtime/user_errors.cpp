#include "runtime/user_errors.hpp"

#include <sstream>

#include "core/text.hpp"

namespace espalier::detail::runtime {
namespace {

/// The errors that the log has for the file name that a `#line` directive gave the op's text.
std::string errors_in(const std::string& log, const ScalarOp& op) {
  const std::string file = str("CustomOp ", op.name);
  std::string errors;
  std::istringstream lines(log);
  for (std::string line; std::getline(lines, line);) {
    // The host compilers write "file:1:5: error", and NVRTC writes "file(1): error".
    const bool in_op = line.starts_with(file + ':') || line.starts_with(file + '(');
    if (in_op && line.find("error") != std::string::npos) errors += line + '\n';
  }
  return errors;
}

}  // namespace

void blame_custom_op(const ir::Program& program, const CompileError& error) {
  for (const ir::Step& step : program.steps) {
    const ir::Map* map = step.node->as<ir::Map>();
    if (map == nullptr || map->op->user_text.empty()) continue;
    const ScalarOp& op = *map->op;
    const std::string errors = errors_in(error.log(), op);
    if (errors.empty()) continue;
    constexpr std::array kOperands{"the float x", "the floats x and y", "the floats x, y and z"};
    throw CompileError(
        str("CustomOp: the formula of ", op.name, " does not compile:\n    ", op.user_text,
            "\nIt may use ", kOperands[op.arity - 1], ", and call abs, floor, round, sqrt, rsqrt, ",
            "pow, exp, expm1, log, log1p, sin, cos, tanh, erf, sigmoid, fma, min and max"),
        errors, error.source_path());
  }
}

}  // namespace espalier::detail::runtime
