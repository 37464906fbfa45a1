// The definition of an elementwise op.
#pragma once

#include <array>
#include <cstdint>
#include <string_view>

namespace espalier::detail {

/// How an op's dtype follows from its operands' common dtype.
enum class Typing : std::uint8_t {
  same,       ///< The result has the common dtype.
  numeric,    ///< Booleans become int32.
  modular,    ///< As `numeric`, but the body may run on unsigned integers, which wrap.
  floating,   ///< Booleans and integers become float32.
  predicate,  ///< The result is boolean.
  logical,    ///< Operands and result are boolean.
  select,     ///< The first operand is a boolean condition, and takes no part in promotion.
};

/// An elementwise op. `body` is a C++ expression in `x`, `y` and `z`, which all have the type `T`:
/// float, int or i64, or on the CPU a vector of them. It may call the functions in
/// jit/kernels/cpu/math.hpp and jit/kernels/cuda/math.cuh.
struct ScalarOp {
  /// `cost` is the approximate number of instructions per element. The scheduler uses it to decide
  /// whether to recompute a value or to materialise it.
  constexpr ScalarOp(std::string_view op_name, int op_arity, Typing op_typing, int op_cost,
                     std::string_view op_body, std::string_view by_x = {},
                     std::string_view by_y = {}, std::string_view by_z = {})
      : name(op_name),
        body(op_body),
        partials{by_x, by_y, by_z},
        arity(op_arity),
        cost(op_cost),
        typing(op_typing) {
    for (const std::string_view code : {body, by_x, by_y, by_z}) {
      for (const char letter : code) id = (id ^ static_cast<unsigned char>(letter)) * kPrime;
      id *= kPrime;
    }
  }

  static constexpr std::uint64_t kPrime = 0x100000001b3;

  std::string_view name;
  std::string_view body;
  /// The partial derivative with respect to each operand, written like `body`; empty if none.
  std::array<std::string_view, 3> partials;
  /// Identifies the op by a hash of its body and partials, because addresses differ between shared
  /// libraries. Custom ops are numbered by `next_custom_id` instead, so that two never collide.
  std::uint64_t id = 0xcbf29ce484222325;
  int arity;
  int cost;
  Typing typing;
  bool is_custom = false;
};

// These three are defined here because the IR itself copies values and matches sums of products.
// Every other op is defined beside its public function.
namespace scalar_ops {

inline constexpr ScalarOp copy{"copy", 1, Typing::same, 0, "x", "1"};
inline constexpr ScalarOp add{"add", 2, Typing::modular, 1, "x + y", "1", "1"};
inline constexpr ScalarOp mul{"mul", 2, Typing::modular, 1, "x * y", "y", "x"};

}  // namespace scalar_ops
}  // namespace espalier::detail
