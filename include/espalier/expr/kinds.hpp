// The concepts by which functions say which kinds of tensor they accept.
#pragma once

#include <concepts>
#include <type_traits>

namespace espalier {

class Tensor;
class VarLenTensor;
class SparseTensor;

namespace detail {

template <class T>
using Bare = std::remove_cvref_t<T>;

template <class T>
struct KindTrait {
  using type = void;
};

template <class T>
requires requires { typename T::EspalierDetailKind; }
struct KindTrait<T> {
  using type = typename T::EspalierDetailKind;
};

/// The tensor type that `T` evaluates to; void for anything else.
template <class T>
using KindOf = typename KindTrait<Bare<T>>::type;

template <class T, class Kind>
inline constexpr bool is_kind = std::is_same_v<KindOf<T>, Kind>;

}  // namespace detail

/// A tensor, an `Expr` or a `Lazy`, of any kind.
template <class T>
concept Expression = !detail::is_kind<T, void>;

/// An `Expression` that evaluates to a `Tensor`.
template <class T>
concept DenseExpression = detail::is_kind<T, Tensor>;

/// An `Expression` that evaluates to a `SparseTensor`.
template <class T>
concept SparseExpression = detail::is_kind<T, SparseTensor>;

/// An `Expression` that evaluates to a `VarLenTensor` or a `SparseTensor`.
template <class T>
concept VarLenExpression = SparseExpression<T> || detail::is_kind<T, VarLenTensor>;

/// A `Masked` tensor, evaluated or not. It is not an `Expression`, so no op can ignore its mask by
/// accident.
template <class T>
concept MaskedExpression = requires {
  typename detail::Bare<T>::EspalierDetailMasked;
};

namespace detail {

/// What an elementwise op takes, numbers aside.
template <class T>
concept TensorOperand = Expression<T> || MaskedExpression<T>;

template <class T>
concept TensorOrNumber = TensorOperand<T> || std::is_arithmetic_v<Bare<T>>;

/// An expression that has not been evaluated.
template <class T>
concept Deferred = Expression<T> && !std::is_base_of_v<KindOf<T>, Bare<T>>;

/// The kind with the most structure among `Ts`.
template <class... Ts>
using Richest =
    std::conditional_t<(SparseExpression<Ts> || ...), SparseTensor,
                       std::conditional_t<(VarLenExpression<Ts> || ...), VarLenTensor, Tensor>>;

/// Stops compilation unless a `From` can initialise a tensor of kind `To`.
template <class To, class From>
constexpr const From& as_kind(const From& from) {
  if constexpr (std::is_same_v<To, Tensor>) {
    static_assert(DenseExpression<From>,
                  "a Tensor cannot hold a sparse expression: assign its feats() instead");
  } else if constexpr (std::is_same_v<To, SparseTensor>) {
    static_assert(SparseExpression<From>,
                  "a SparseTensor needs coordinates, and this expression has none");
  } else {
    static_assert(VarLenExpression<From>,
                  "a VarLenTensor needs items, and this expression is dense");
  }
  return from;
}

/// For a `static_assert` that fails only once its template is used.
template <class>
inline constexpr bool kNever = false;

/// `T`, but looked up only when `Later` is known, by which time `T` is complete.
template <class T, class Later>
struct Delay {
  using type = T;
};

template <class T, class Later>
using Delayed = typename Delay<T, Later>::type;

}  // namespace detail
}  // namespace espalier
