// Convolution, pooling and resizing of dense images and volumes, with PyTorch's arguments and
// weights.
//
// An input is [items, channels, sizes…], or with `Channels::last` [items, sizes…, channels], and
// the result is laid out the same way. Convolutions run channels-last, so that layout saves two
// transposes, and it is the one that the norms and `to_dense` use. A size or a step is one number,
// or one for each spatial axis.
#pragma once

#include <cstdint>
#include <vector>

#include "espalier/expr/rule.hpp"

namespace espalier {

// clang-format off


#define ESPALIER_DETAIL_GRID_OPS(n)                                                                \
  ESPALIER_DETAIL_OP(conv##n##d, dense, gathers, "The weight is [Co, Ci / groups, kernel…].",      \
                     dense(x), dense(weight), optional(bias, {}), option(const Dims&, stride, 1),  \
                     option(const Dims&, padding, 0), option(const Dims&, dilation, 1),            \
                     option(std::int64_t, groups, 1), option(Channels, channels, Channels::first))                    \
  ESPALIER_DETAIL_OP(conv_transpose##n##d, dense, gathers,                                         \
                     "The weight is [Ci, Co / groups, kernel…].",                                  \
                     dense(x), dense(weight), optional(bias, {}), option(const Dims&, stride, 1),  \
                     option(const Dims&, padding, 0), option(const Dims&, output_padding, 0),      \
                     option(std::int64_t, groups, 1), option(const Dims&, dilation, 1),            \
                     option(Channels, channels, Channels::first))                                                     \
  ESPALIER_DETAIL_OP(max_pool##n##d, dense, rowwise,                                               \
                     "The stride is the kernel if it is `{}`. The gradient goes to a window's "    \
                     "first largest element.",                                                     \
                     dense(x), option(const Dims&, kernel), option(const Dims&, stride, {}),       \
                     option(const Dims&, padding, 0), option(const Dims&, dilation, 1),            \
                     option(bool, ceil_mode, false), option(Channels, channels, Channels::first))                     \
  ESPALIER_DETAIL_OP(avg_pool##n##d, dense, rowwise, "The stride is the kernel if it is `{}`.",    \
                     dense(x), option(const Dims&, kernel), option(const Dims&, stride, {}),       \
                     option(const Dims&, padding, 0), option(bool, ceil_mode, false),              \
                     option(bool, count_include_pad, true), option(Channels, channels, Channels::first))              \
  ESPALIER_DETAIL_OP(adaptive_avg_pool##n##d, dense, rowwise,                                      \
                     "Averages over windows that are chosen to give the result that `size`.",      \
                     dense(x), option(const Dims&, size), option(Channels, channels, Channels::first))
// clang-format on

ESPALIER_DETAIL_GRID_OPS(2)
ESPALIER_DETAIL_GRID_OPS(3)

enum class Interpolation : std::uint8_t {
  nearest,
  nearest_exact,
  linear,  ///< PyTorch's linear, bilinear and trilinear.
  cubic,   ///< PyTorch's bicubic, for any number of axes.
  area,
};

struct InterpolateOptions {
  /// Exactly one of these two is given.
  Dims size = {};
  std::vector<double> scale_factor = {};
  Interpolation mode = Interpolation::nearest;
  /// Only for `linear` and `cubic`: whether the corner cells' centres stay in place, and not their
  /// edges.
  bool align_corners = false;
  Channels channels = Channels::first;
};

ESPALIER_DETAIL_OP(interpolate, dense, rowwise, "Resizes every spatial axis.", dense(x),
                   option(const InterpolateOptions&, options))

enum class PadMode : std::uint8_t { constant, reflect, replicate, circular };

ESPALIER_DETAIL_OP(pad, like(x), rowwise,
                   "`sizes` has the entries to add before and after the last axis, then the one "
                   "before it, and so on. A negative size crops.",
                   tensor(x), option(const Dims&, sizes), option(PadMode, mode, PadMode::constant),
                   option(double, value, 0))

ESPALIER_DETAIL_OP(
    pixel_shuffle, dense, rowwise,
    "Moves factorⁿ adjacent channels into a block of cells, for two or three spatial axes.",
    dense(x), option(std::int64_t, factor), option(Channels, channels, Channels::first))

ESPALIER_DETAIL_OP(pixel_unshuffle, dense, rowwise, "The reverse of `pixel_shuffle`.", dense(x),
                   option(std::int64_t, factor), option(Channels, channels, Channels::first))

}  // namespace espalier
