// The definition of an elementwise op.
#pragma once

#include <array>
#include <cstdint>
#include <string_view>

namespace espalier::detail {

/// How an op's dtype follows from its operands' common dtype.
enum class Typing : std::uint8_t {
  same,       ///< It is kept.
  numeric,    ///< Booleans become int32.
  modular,    ///< Likewise, and the body gives the same bits on unsigned integers, which wrap.
  floating,   ///< Booleans and integers become float32.
  predicate,  ///< The result is boolean.
  logical,    ///< Operands and result are boolean.
  select,     ///< The first operand is boolean and has no say.
};

/// `body` is a C++ expression in `x`, `y` and `z`, which all have the type `T`: float, int or
/// i64, or on the CPU a vector of them. It may call the functions in kernels/*/math.hpp.
struct ScalarOp {
  /// `cost` is roughly the instructions per element; it tells what is worth recomputing.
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
  /// The derivative by each operand, as an expression like `body`; empty if there is none.
  std::array<std::string_view, 3> partials;
  /// A hash of all that code. Addresses would not do: they differ between shared libraries. Users'
  /// ops are numbered instead, by `next_custom_id`, so that no text can make two of them collide.
  std::uint64_t id = 0xcbf29ce484222325;
  int arity;
  int cost;
  Typing typing;
  bool is_custom = false;
};

// The IR itself copies values and looks for sums of products, so these three are defined beneath
// it. All others are defined beside their functions.
namespace scalar_ops {

inline constexpr ScalarOp copy{"copy", 1, Typing::same, 0, "x", "1"};
inline constexpr ScalarOp add{"add", 2, Typing::modular, 1, "x + y", "1", "1"};
inline constexpr ScalarOp mul{"mul", 2, Typing::modular, 1, "x * y", "y", "x"};

}  // namespace scalar_ops
}  // namespace espalier::detail
