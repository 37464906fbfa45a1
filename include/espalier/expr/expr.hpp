// The typed expression tree that ops return.
#pragma once

#include <boost/hana/basic_tuple.hpp>
#include <boost/hana/unpack.hpp>
#include <limits>
#include <optional>
#include <type_traits>
#include <utility>

#include "espalier/expr/lazy.hpp"

namespace espalier {
namespace detail {

/// The tag of an op whose result is not of the kind with the most structure among its operands.
template <class Op, class Kind>
struct Yielding : Op {};

template <class Op, class... Args>
struct ResultOf {
  using type = Richest<Args...>;
};

template <class Op, class Kind, class... Args>
struct ResultOf<Yielding<Op, Kind>, Args...> {
  using type = Kind;
};

}  // namespace detail

/// An op with its operands, which it holds by value: `a + b` is an `Expr<op::add, A, B>`. Building
/// one checks the shapes and dtypes, but nothing runs until it is assigned to a tensor. Store one
/// as `auto` or as a `Lazy`. It has the same members as a tensor.
template <class Op, class... Args>
class [[nodiscard]] Expr
    : public detail::Methods<Expr<Op, Args...>, typename detail::ResultOf<Op, Args...>::type> {
 public:
  // Nothing here is inlined, so that the time to compile a statement is linear in its length.
  template <class... Operands>
  [[gnu::noinline]] Expr(Op op, Operands&&... operands)
      : op_(std::move(op)),
        args_(std::forward<Operands>(operands)...),
        type_(boost::hana::unpack(args_, [this](const Args&... args) {
          return op_.check(detail::Access::type(args)...);
        })) {}

  Expr(const Expr&) = default;
  [[gnu::noinline]] Expr(Expr&&) noexcept = default;
  ESPALIER_DETAIL_REBINDING(Expr)
  [[gnu::noinline]] ~Expr() = default;

  template <Expression Other>
  Expr& operator=(const Other&) & {
    static_assert(
        detail::kNever<Other>,
        "an `auto` variable holds only its own type of expression: declare it as es::Lazy");
    return *this;
  }

  /// `op` returns the op's tag, and `operands` a Hana tuple of its operands, so that Hana
  /// algorithms can walk a statement. An operand is an `Expr` or a leaf: a tensor, a number, or a
  /// `Lazy` that stands for a named expression.
  const Op& op() const { return op_; }
  const boost::hana::basic_tuple<Args...>& operands() const { return args_; }

 private:
  friend struct detail::Access;

  const detail::Type& type() const { return type_; }

  [[gnu::noinline]] detail::Arg lower() const {
    const auto lower_op = [this](const Args&... args) {
      return op_.lower(type_, detail::lowered(args)...);
    };
    return {type_, boost::hana::unpack(args_, lower_op)};
  }

  Op op_;
  boost::hana::basic_tuple<Args...> args_;
  detail::Type type_;
};

namespace detail {

/// A number as a leaf. Its dtype is boolean, float32, or the first of int32 and int64 that holds
/// its C++ type. It counts only where no tensor of its kind decides the result's dtype.
class Number {
 public:
  template <class T>
  requires std::is_arithmetic_v<T>
  explicit Number(T number) : type_(&kType<T>), scalar_{static_cast<double>(number), 0} {
    if constexpr (std::is_integral_v<T>) scalar_.integer = static_cast<std::int64_t>(number);
  }

  const Type& type() const { return *type_; }
  Arg lower() const { return {*type_, nullptr, scalar_}; }

 private:
  template <class T>
  static constexpr Type kType{.dtype = std::is_same_v<T, bool>                ? boolean
                                       : !std::is_integral_v<T>               ? float32
                                       : std::numeric_limits<T>::digits <= 31 ? int32
                                                                              : int64,
                              .role = Role::scalar};

  const Type* type_;
  Scalar scalar_;
};

/// A dense operand that may be left out, such as a bias: `{}`, `std::nullopt` or an undefined
/// tensor.
class Optional {
 public:
  Optional() = default;
  Optional(std::nullopt_t) {}

  template <Expression E>
  Optional(const E& operand) : handle_(handle_of(operand)) {
    static_assert(DenseExpression<E>, "a bias or a gain is a dense tensor");
  }

  template <Expression E>
  Optional(const std::optional<E>& operand) : Optional(operand ? Optional(*operand) : Optional()) {}

 private:
  friend struct Access;
  static constexpr Type kAbsent{.role = Role::absent};

  const Type& type() const { return handle_.defined() ? Access::type(handle_) : kAbsent; }
  Arg lower() const { return handle_.defined() ? Access::lower(handle_) : Arg(kAbsent, nullptr); }

  static const Handle& handle_of(const Handle& operand) { return operand; }
  template <class Op, class... Args>
  static Handle handle_of(const Expr<Op, Args...>& operand) {
    return Handle(collapse(operand));
  }

  Handle handle_;
};

/// How a tree holds an argument. A named expression may be used again, and copying it into each
/// use would double the tree at every level, so it collapses to a shared `Lazy`.
template <class T>
struct Holding {
  using type = std::conditional_t<
      std::is_arithmetic_v<Bare<T>>, Number,
      std::conditional_t<Deferred<T> && std::is_lvalue_reference_v<T>, Lazy<KindOf<T>>, Bare<T>>>;
};

namespace no_adl {

/// An `Op` is `Ruled` or `Elementwise`. A rule has already seen that its operands are defined.
template <class Op, class... Ts>
Expr<Op, typename Holding<Ts>::type...> make_expr(Op op, Ts&&... operands) {
  if constexpr (requires { op.name(); }) (check_defined(op.name(), &operands), ...);
  return {std::move(op), std::forward<Ts>(operands)...};
}

}  // namespace no_adl
}  // namespace detail
}  // namespace espalier
