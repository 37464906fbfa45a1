// Convolution and pooling that change the voxels.
//
// Output o reads the voxel o · stride − padding + t · dilation at tap t, and exists if it reads
// any. With a grid, it must also lie in the dense op's result. New voxels are sorted. Weights are
// [Co, Kx, Ky, Kz, Ci / groups], and are never flipped.
#pragma once

#include "espalier/expr/rule.hpp"

namespace espalier {
namespace detail::rules {

RulePtr conv(const Type& x, const Type& weight, const Type& bias, Int3 stride, Int3 padding,
             Int3 dilation);
RulePtr inverse_conv(const Type& x, const Type& weight, const Type& bias);
RulePtr conv_transpose(const Type& x, const Type& weight, const Type& bias, Int3 stride,
                       Int3 padding, Int3 dilation, Int3 output_padding);
RulePtr pool(const Type& x, Reduction op, Int3 kernel, Int3 stride, Int3 padding, Int3 dilation);

}  // namespace detail::rules

template <Expression X, Expression W>
auto conv(X&& x, W&& weight, detail::Optional bias = {}, Int3 stride = 1, Int3 padding = 0,
          Int3 dilation = 1) {
  static_assert(DenseExpression<W>, "conv takes a dense weight");
  return detail::by_rule<SparseTensor>(
      detail::rules::conv(detail::sparse_type_of(x), detail::type_of(weight), detail::type_of(bias),
                          stride, padding, dilation),
      std::forward<X>(x), std::forward<W>(weight), std::move(bias));
}

/// Back to the rows that the voxels of `x` were convolved or pooled from, over the same pairs of
/// rows and the same taps.
template <Expression X, Expression W>
auto inverse_conv(X&& x, W&& weight, detail::Optional bias = {}) {
  static_assert(DenseExpression<W>, "inverse_conv takes a dense weight");
  return detail::by_rule<SparseTensor>(
      detail::rules::inverse_conv(detail::sparse_type_of(x), detail::type_of(weight),
                                  detail::type_of(bias)),
      std::forward<X>(x), std::forward<W>(weight), std::move(bias));
}

/// Generative: voxel i writes i · stride − padding + t · dilation. `output_padding` adds to the
/// high side of a declared grid, as in PyTorch; without a grid nothing is clipped in any case.
template <Expression X, Expression W>
auto conv_transpose(X&& x, W&& weight, detail::Optional bias = {}, Int3 stride = 1,
                    Int3 padding = 0, Int3 dilation = 1, Int3 output_padding = 0) {
  static_assert(DenseExpression<W>, "conv_transpose takes a dense weight");
  return detail::by_rule<SparseTensor>(
      detail::rules::conv_transpose(detail::sparse_type_of(x), detail::type_of(weight),
                                    detail::type_of(bias), stride, padding, dilation,
                                    output_padding),
      std::forward<X>(x), std::forward<W>(weight), std::move(bias));
}

/// The largest of the voxels that are present.
template <Expression X>
auto max_pool(X&& x, Int3 kernel, Int3 stride, Int3 padding = 0, Int3 dilation = 1) {
  return detail::by_rule<SparseTensor>(
      detail::rules::pool(detail::sparse_type_of(x), Reduction::max, kernel, stride, padding,
                          dilation),
      std::forward<X>(x));
}

/// The mean of the voxels that are present.
template <Expression X>
auto avg_pool(X&& x, Int3 kernel, Int3 stride, Int3 padding = 0, Int3 dilation = 1) {
  return detail::by_rule<SparseTensor>(
      detail::rules::pool(detail::sparse_type_of(x), Reduction::mean, kernel, stride, padding,
                          dilation),
      std::forward<X>(x));
}

/// With the kernel as the stride.
template <Expression X>
auto max_pool(X&& x, Int3 kernel) {
  return max_pool(std::forward<X>(x), kernel, kernel);
}

template <Expression X>
auto avg_pool(X&& x, Int3 kernel) {
  return avg_pool(std::forward<X>(x), kernel, kernel);
}

}  // namespace espalier
