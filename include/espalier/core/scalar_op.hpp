// An elementwise op as the compiled library sees it. core/formula.hpp derives one from a formula.
#pragma once

#include <array>
#include <cstdint>
#include <string_view>

namespace espalier::detail {

/// How an op's dtype follows from its operands' common dtype.
enum class Typing : std::uint8_t {
  same,       ///< It is kept.
  numeric,    ///< Booleans become int32.
  modular,    ///< Booleans become int32, and the op gives the same bits on unsigned integers.
  floating,   ///< Booleans and integers become float32.
  predicate,  ///< The result is boolean.
  logical,    ///< Operands and result are boolean.
  bitwise,    ///< Operands are integers or booleans, and their dtype is kept.
  shift,      ///< Operands are integers, and their dtype is kept.
  select,     ///< The first operand is boolean and has no say.
};

inline constexpr int kMaxScalarOperands = 4;
/// Their names in kernels and in messages.
inline constexpr std::string_view kOperandNames = "xyzw";

struct ScalarOp {
  /// The simple cases of a formula, for which a backward pass needs no op.
  enum class Form : std::uint8_t { general, zero, one, minus_one, operand };

  std::string_view name;
  int arity = 0;
  Typing typing = Typing::floating;
  /// Kernel text: statements that return the result. The operands all have the type `T`, which is
  /// float, int or i64, or on the CPU a vector of them.
  std::string_view code = {};
  /// Roughly the instructions per element. It tells what is worth computing again.
  int cost = 0;
  /// Bit i is set if the code reads operand i.
  unsigned reads = 0;
  Form form = Form::general;
  /// Whether it calls a function that has a faster version for half-precision results.
  bool has_half_version = false;
  /// The partial derivative by each operand, or null if there is none.
  std::array<const ScalarOp*, kMaxScalarOperands> derivatives = {};
  /// A built-in op has a hash of its code and its derivatives', because addresses differ between
  /// shared libraries. Users' ops are numbered instead, so that no two of them can collide.
  std::uint64_t id = 0;
  bool is_custom = false;
  /// Whether a pass looks for it, so that its node must never give way to its stored value.
  bool is_mark = false;
  /// The formula of a `CustomOp`, as its user wrote it.
  std::string_view user_text = {};
};

// The IR and its passes need these ops, so they are defined beneath it, in core/scalar_ops.cpp.
namespace scalar_ops {
extern const ScalarOp copy, add, sub, mul;
}

}  // namespace espalier::detail
