// What every operand has: a type that is known at once, and a value in the IR.
#pragma once

#include <memory>
#include <string_view>
#include <utility>

#include "espalier/core/device.hpp"
#include "espalier/core/dtype.hpp"
#include "espalier/core/shape.hpp"
#include "espalier/core/value.hpp"

namespace espalier::detail {

class CoordSet;

/// How a dense operand is broadcast against a sparse or variable-length one.
enum class Role : std::uint8_t { plain, per_row, per_batch, scalar, absent };

/// The result of a shape rule.
struct Type {
  /// A dense tensor's shape, or that of a sparse tensor's features: rows first.
  Shape shape = {};
  /// The rows' items and voxels; null if dense. An operand or the op keeps it alive.
  const CoordSet* coord_set = nullptr;
  Device device = {};
  DType dtype = float32;
  Role role = Role::plain;
};

/// An operand as an op's lowering sees it. A scalar has a number in place of a value.
struct Arg : Source {
  Arg(const Type& its_type, Value its_value, Scalar number = {})
      : Source(std::move(its_value), number), type(its_type) {}
  Arg(const Arg&) = default;
  Arg(Arg&&) = default;
  ~Arg();

  const Type& type;
};

/// A type and a value that own all they refer to. The value is an Input once it is evaluated.
struct Term {
  Type type;
  Value value;
  std::shared_ptr<const CoordSet> coord_set;
};

using TermPtr = std::shared_ptr<const Term>;

TermPtr make_term(const Type& type, Value value);
TermPtr make_term(const Arg& operand);

/// Runs the kernels that `count` operands need, all together.
void evaluate(const Arg* operands, TermPtr* results, std::size_t count);

TermPtr evaluate(const Arg& operand);

/// `op` may be a function's name as the compiler gives it, with template arguments.
[[noreturn]] void refuse_undefined(std::string_view op = {});

/// The shared state of a tensor or a `Lazy`. Reference counting is kept out of line, here and in
/// `Arg`: inlined at each level of each tree, it would double the time that users' files compile
/// in.
class Handle {
 public:
  Handle() = default;
  explicit Handle(TermPtr term) : term_(std::move(term)) {}
  Handle(const Handle& other);
  Handle(Handle&&) noexcept = default;
  Handle& operator=(const Handle& other);
  Handle& operator=(Handle&& other) noexcept;
  ~Handle();

  /// False for one that is default-constructed or moved from. Any other use of it throws.
  bool defined() const { return term_ != nullptr; }

 private:
  friend struct Access;

  const Term& term() const {
    if (!term_) refuse_undefined();
    return *term_;
  }
  const Type& type() const { return term().type; }
  Arg lower() const;

  TermPtr term_;
};

/// The library's way into its operands, which keeps the IR out of their public interface.
struct Access {
  template <class Operand>
  static const Type& type(const Operand& operand) {
    return operand.type();
  }
  template <class Operand>
  static Arg lower(const Operand& operand) {
    return operand.lower();
  }
  static const Term& term(const Handle& handle) { return handle.term(); }
};

inline void check_defined(std::string_view op, const Handle* operand) {
  if (!operand->defined()) refuse_undefined(op);
}

/// Trees and numbers are always defined.
inline void check_defined(std::string_view, const void*) {}

/// For templates that take anything. Every tensor brings `detail` into argument-dependent lookup,
/// where these would compete with a user's functions; that lookup ignores using-directives.
namespace no_adl {

// Unless it is given, the `op` that an error names is the calling function.

template <class Operand>
const Type& type_of(const Operand& operand, std::string_view op = __builtin_FUNCTION()) {
  check_defined(op, &operand);
  return Access::type(operand);
}

template <class Operand>
Arg lowered(const Operand& operand, std::string_view op = __builtin_FUNCTION()) {
  check_defined(op, &operand);
  return Access::lower(operand);
}

template <class Operand>
TermPtr collapse(const Operand& operand, std::string_view op = __builtin_FUNCTION()) {
  check_defined(op, &operand);
  return make_term(Access::lower(operand));
}

}  // namespace no_adl

using namespace no_adl;

}  // namespace espalier::detail
