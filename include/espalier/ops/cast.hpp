// Changing the dtype.
#pragma once

#include "espalier/ops/elementwise.hpp"

namespace espalier {

ESPALIER_DETAIL_SCALAR_OP(copy, 1, same, 0, "x", "1")

namespace detail {

struct Cast {
  DType dtype;

  Type check(const Type& x) const;
  Value lower(const Type& result, const Arg& x) const;
};

}  // namespace detail

/// Also spelled `x.to(dtype)`. A cast to a half type rounds at once, even inside a kernel. Reals
/// become integers by dropping the fraction; they saturate, and NaN gives 0.
template <Expression X>
auto cast(X&& x, DType dtype) {
  return detail::make_expr(detail::Cast{dtype}, std::forward<X>(x));
}

}  // namespace espalier
