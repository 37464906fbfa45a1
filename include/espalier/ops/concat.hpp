// Joining tensors.
//
// `parts` is a braced list such as `{a, b}`, a range of tensors of one kind, or a `std::tuple`. A
// tuple may mix sparse with variable-length tensors, and then gives a variable-length one.
#pragma once

#include <initializer_list>
#include <tuple>
#include <type_traits>
#include <vector>

#include "espalier/expr/eval.hpp"
#include "espalier/expr/rule.hpp"

namespace espalier {

ESPALIER_DETAIL_OP_TAG(cat, rowwise)
ESPALIER_DETAIL_OP_TAG(stack, rowwise)

namespace detail {

enum class Join : std::uint8_t { cat, stack };

namespace rules {
/// Coordinates are kept only if `spatial`.
RulePtr join(Join how, const std::vector<const Type*>& parts, int dim, bool spatial);
}  // namespace rules

TermPtr join_terms(Join how, const std::vector<Arg>& parts, int dim, bool spatial);

/// The kind with the least structure among `Ts`.
template <class... Ts>
using Poorest =
    std::conditional_t<(SparseExpression<Ts> && ...), SparseTensor,
                       std::conditional_t<(VarLenExpression<Ts> && ...), VarLenTensor, Tensor>>;

template <class T>
inline constexpr bool is_tuple = false;
template <class... Ts>
inline constexpr bool is_tuple<std::tuple<Ts...>> = true;

template <class T>
concept Joinable = is_tuple<Bare<T>> || ExpressionRange<Bare<T>>;

constexpr std::string_view name_of(Join how) { return how == Join::cat ? "cat" : "stack"; }

/// An element of a braced list. It takes one kind alone, so that the list chooses an overload.
template <class Kind>
struct Part : Lazy<Kind> {
  template <class E>
  requires is_kind<E, Kind> Part(const E& expression) : Lazy<Kind>(expression) {}
};

/// `Kind` is the result's, or void to let the parts decide.
template <class Kind, Join How, class... Ts>
auto join_parts(std::tuple<Ts...> parts, int dim) {
  static_assert((Expression<Ts> && ...), "only tensors and expressions can be joined");
  using Result = std::conditional_t<std::is_void_v<Kind>, Poorest<Ts...>, Kind>;
  const auto build = [&](auto&... part) {
    (as_kind<Result>(part), ...);
    return by_rule<std::conditional_t<How == Join::cat, op::cat, op::stack>, Result>(
        rules::join(How, {&type_of(part, name_of(How))...}, dim, SparseExpression<Result>),
        std::move(part)...);
  };
  return std::apply(build, parts);
}

template <class Kind, Join How, ExpressionRange Range>
auto join_parts(const Range& parts, int dim) {
  using Result = std::conditional_t<std::is_void_v<Kind>, ElementKind<Range>, Kind>;
  if (parts.begin() != parts.end()) as_kind<Result>(*parts.begin());
  return Lazy<Result>(
      join_terms(How, lower_all(parts, name_of(How)), dim, SparseExpression<Result>));
}

}  // namespace detail

/// Defines `name(parts, dim = 0)`, for a `std::tuple`, a range or a braced list of expressions.
#define ESPALIER_DETAIL_JOIN(name, Kind, how)                                            \
  template <detail::Joinable Parts>                                                      \
  auto name(Parts&& parts, int dim = 0) {                                                \
    return detail::join_parts<Kind, detail::Join::how>(std::forward<Parts>(parts), dim); \
  }                                                                                      \
  ESPALIER_DETAIL_JOIN_LIST(name, Tensor)                                                \
  ESPALIER_DETAIL_JOIN_LIST(name, VarLenTensor)                                          \
  ESPALIER_DETAIL_JOIN_LIST(name, SparseTensor)

#define ESPALIER_DETAIL_JOIN_LIST(name, Element)                               \
  template <class Kind = Element>                                              \
  auto name(std::initializer_list<detail::Part<Element>> parts, int dim = 0) { \
    return name(std::vector<Lazy<Kind>>(parts.begin(), parts.end()), dim);     \
  }

ESPALIER_DETAIL_JOIN(cat, void, cat)
ESPALIER_DETAIL_LIST_OP("cat",
                        "Concatenates tensors along axis `dim`. For sparse and variable-length "
                        "tensors, axis 0 appends the items of each part, and any other axis needs "
                        "parts with the same rows. Throws if there are no parts, or if their "
                        "shapes differ on another axis.",
                        "like(parts)", {{"parts", "tensors"}, {"dim", "int", "0"}}, __FILE__)
/// `cat` under TRELLIS.2's names. `sparse_cat` needs sparse parts and returns a sparse tensor.
/// `varlen_cat` returns a variable-length tensor, even from sparse parts.
ESPALIER_DETAIL_JOIN(sparse_cat, SparseTensor, cat)
ESPALIER_DETAIL_JOIN(varlen_cat, VarLenTensor, cat)
ESPALIER_DETAIL_JOIN(stack, void, stack)
ESPALIER_DETAIL_LIST_OP("stack",
                        "Joins tensors of one shape along a new axis, which becomes axis `dim`. "
                        "For sparse and variable-length tensors `dim` cannot be 0, which is the "
                        "items; use `cat` for that.",
                        "like(parts)", {{"parts", "tensors"}, {"dim", "int", "0"}}, __FILE__)

}  // namespace espalier
