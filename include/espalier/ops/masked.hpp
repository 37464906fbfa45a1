// Reductions and softmax of masked tensors. They use only the values that are present, and a slice
// that has none gives an absent result. Their arguments are those of the unmasked ops. `any` and
// `all` take masked tensors too.
#pragma once

#include <limits>

#include "espalier/ops/arithmetic.hpp"
#include "espalier/ops/convert.hpp"
#include "espalier/ops/create.hpp"
#include "espalier/ops/masked_tensor.hpp"
#include "espalier/ops/math.hpp"
#include "espalier/ops/reduce.hpp"
#include "espalier/ops/softmax.hpp"

namespace espalier {
// Elementwise ops need nothing here: `detail::elementwise` carries a mask through any of them.

namespace detail {

using MaskedDense = Masked<Lazy<Tensor>>;

/// The values, with those that are absent replaced by what `op` ignores.
template <class Values>
Lazy<KindOf<Values>> neutralized(const Masked<Values>& x, Reduction op) {
  // As an integer, an infinity saturates.
  constexpr double kInfinity = std::numeric_limits<double>::infinity();
  if (op == Reduction::prod) return x.to_tensor(true);
  if (op == Reduction::min) return x.to_tensor(full_like(x.values(), kInfinity));
  if (op != Reduction::max || x.dtype() == boolean) return x.values();
  return x.to_tensor(full_like(x.values(), -kInfinity));
}

inline DType dtype_of_mean(DType dtype) { return is_floating(dtype) ? dtype : float32; }

/// `fold(part, op)` reduces the values or the mask.
template <class Values, class Fold>
MaskedDense reduce_present(const Masked<Values>& x, Reduction op, const Fold& fold) {
  if (op != Reduction::mean) {
    return {fold(neutralized(x, op), op),
            fold(x.mask(), op == Reduction::first ? op : Reduction::max)};
  }
  const Lazy<Tensor> total = fold(x.values().float32(), Reduction::sum),
                     count = fold(x.mask().float32(), Reduction::sum);
  return {cast(total / maximum(count, 1), dtype_of_mean(x.dtype())), count > 0};
}

}  // namespace detail

/// Reduces the values that are present along `dims`. A mean divides by their number.
template <class Values>
Masked<Lazy<Tensor>> reduce(const Masked<Values>& x, Reduction op, const Dims& dims = {},
                            bool keepdim = false) {
  return detail::reduce_present(x, op, [&](const auto& part, Reduction how) {
    return espalier::reduce(part, how, dims, keepdim);
  });
}

#define ESPALIER_DETAIL_MASKED_REDUCTION(name)                              \
  template <class Values>                                                   \
  Masked<Lazy<Tensor>> name(const Masked<Values>& x, const Dims& dims = {}, \
                            bool keepdim = false) {                         \
    return espalier::reduce(x, Reduction::name, dims, keepdim);             \
  }

/// `sum`, `mean`, `prod`, `max` and `min` reduce the values that are present along `dims`.
ESPALIER_DETAIL_MASKED_REDUCTION(sum)
ESPALIER_DETAIL_MASKED_REDUCTION(mean)
ESPALIER_DETAIL_MASKED_REDUCTION(prod)
ESPALIER_DETAIL_MASKED_REDUCTION(max)
ESPALIER_DETAIL_MASKED_REDUCTION(min)

/// Reduces the values that are present among each item's rows, to [B, channels…].
template <class Values>
Masked<Lazy<Tensor>> global_pool(const Masked<Values>& x, Reduction op = Reduction::mean) {
  return detail::reduce_present(
      x, op, [](const auto& part, Reduction how) { return espalier::global_pool(part, how); });
}

/// Computes the variance of the values that are present along `dims`.
template <class Values>
Masked<Lazy<Tensor>> var(const Masked<Values>& x, const Dims& dims = {}, bool keepdim = false,
                         int correction = 0) {
  const auto wide = x.to(float32);
  const auto centred = (wide - mean(wide, dims, true).values()).values();
  const Lazy<Tensor> count = sum(x.mask().float32(), dims, keepdim);
  // As for a dense tensor, the differences tell how much the mean's rounding adds to the squares.
  const Lazy<Tensor> drift = sum(centred.detach(), dims, keepdim);
  const Lazy<Tensor> excess = drift * (drift / maximum(count, 1));
  const Lazy<Tensor> squares =
      maximum(sum(square(centred), dims, keepdim) - where(isfinite(excess), excess, 0), 0);
  return {cast(squares / maximum(count - correction, 1), detail::dtype_of_mean(x.dtype())),
          count > 0};
}

/// Computes the standard deviation of the values that are present along `dims`.
template <class Values>
Masked<Lazy<Tensor>> std(const Masked<Values>& x, const Dims& dims = {}, bool keepdim = false,
                         int correction = 0) {
  return sqrt(var(x.to(float32), dims, keepdim, correction)).to(detail::dtype_of_mean(x.dtype()));
}

namespace detail {

/// `place` is that of the extreme among the neutralized values. It is absent only if all of them
/// tie, and then the first that is present comes later and is the answer.
template <class Values, class Place>
auto present_place(const Masked<Values>& x, const Place& place, int dim, bool keepdim) {
  const Lazy<KindOf<Values>> first = maximum(place, argmax(x.mask(), dim, keepdim));
  if constexpr (DenseExpression<Values>) {
    return masked(first, max(x.mask(), dim, keepdim));
  } else {
    return masked(first, first.replace(max(x.mask().feats(), dim, keepdim)));
  }
}

}  // namespace detail

/// Returns the index of the largest value that is present. Absent elements count towards the index,
/// but are never chosen.
template <class Values>
auto argmax(const Masked<Values>& x, int dim = -1, bool keepdim = false) {
  return detail::present_place(x, argmax(detail::neutralized(x, Reduction::max), dim, keepdim), dim,
                               keepdim);
}

/// Like `argmax`, for the smallest value that is present.
template <class Values>
auto argmin(const Masked<Values>& x, int dim = -1, bool keepdim = false) {
  return detail::present_place(x, argmin(detail::neutralized(x, Reduction::min), dim, keepdim), dim,
                               keepdim);
}

/// Computes the softmax among the values that are present. The result has the mask of `x`.
template <class Values>
auto softmax(const Masked<Values>& x, int dim = -1) {
  return masked(softmax(detail::neutralized(x, Reduction::max), dim), x.mask());
}

/// Computes the logarithm of the masked softmax.
template <class Values>
auto log_softmax(const Masked<Values>& x, int dim = -1) {
  return masked(log_softmax(detail::neutralized(x, Reduction::max), dim), x.mask());
}

/// Computes the softmax among the values that are present in each item's rows.
template <class Values>
auto item_softmax(const Masked<Values>& x) {
  return masked(item_softmax(detail::neutralized(x, Reduction::max)), x.mask());
}

/// Computes the logarithm of the masked softmax over each item's rows.
template <class Values>
auto item_log_softmax(const Masked<Values>& x) {
  return masked(item_log_softmax(detail::neutralized(x, Reduction::max)), x.mask());
}

/// Converts a sparse or variable-length tensor to a dense one as `to_dense` does, with the empty
/// cells or the padding marked as absent.
template <Expression X>
Masked<Lazy<Tensor>> to_masked(const X& x) {
  return {x.to_dense(), ones_like(x).to(boolean).to_dense()};
}

}  // namespace espalier
