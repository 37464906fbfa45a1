// An expression whose type has been erased.
#pragma once

#include <type_traits>

#include "espalier/expr/methods.hpp"

namespace espalier {

/// Holds any expression that evaluates to a `Kind`, which is `Tensor`, `VarLenTensor` or
/// `SparseTensor`. Use it in loops, in containers and at function boundaries. It has the same
/// members as a tensor.
///
/// Nothing runs until it is assigned to a tensor, and kernels fuse across it. It remembers the
/// values that an evaluation had to store anyway, so a later statement starts from those.
template <class Kind>
class Lazy : public detail::Methods<Lazy<Kind>, Kind, detail::Handle> {
  static_assert(std::is_same_v<detail::KindOf<Kind>, Kind>,
                "Lazy takes Tensor, VarLenTensor or SparseTensor");
  using Base = detail::Methods<Lazy, Kind, detail::Handle>;

 public:
  Lazy() = default;
  ESPALIER_DETAIL_HANDLE(Lazy)
  explicit Lazy(detail::TermPtr term) : Base(std::move(term)) {}

  template <Expression E>
  Lazy(const E& expression) : Base(detail::collapse(detail::as_kind<Kind>(expression))) {}
};

template <Expression E>
Lazy(const E&) -> Lazy<detail::KindOf<E>>;

namespace detail {

/// A `Kind` that is as far evaluated as `Self` is.
template <class Kind, class Self>
struct Erased {
  using type = std::conditional_t<Deferred<Self>, Lazy<Kind>, Kind>;
};

}  // namespace detail
}  // namespace espalier
