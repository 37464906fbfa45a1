// Convolution, pooling and resizing of dense images and volumes, with PyTorch's arguments and
// weight layouts.
//
// An input is [B, C, sizes…], or [B, sizes…, C] with `Channels::last`, and the result has the same
// layout. Prefer channels last: convolutions run in it, so it saves two transposes, and the norms
// and `to_dense` use it. A kernel size, stride, padding or dilation is one number, or one for each
// spatial axis. An op throws if its window does not fit in the padded input.
//
// The convolutions run in the sparse convolutions' kernels and fuse as those do, but build no index
// map. Pooling, `interpolate`, a channels-first shuffle and padding other than by a constant are
// kernels of their own, and do not fuse.
#pragma once

#include <cstdint>
#include <vector>

#include "espalier/expr/rule.hpp"

namespace espalier {

// clang-format off


#define ESPALIER_DETAIL_GRID_OPS(n)                                                                \
  ESPALIER_DETAIL_OP(conv##n##d, dense, gathers,                                                   \
                     "Convolves a dense tensor, like PyTorch's function of this name. `weight` "   \
                     "is [Co, Ci / groups, kernel…] and `bias` is [Co]. Throws unless the "        \
                     "operands are floating-point and their channels match.",                      \
                     dense(x), dense(weight), optional(bias, {}), option(const Dims&, stride, 1),  \
                     option(const Dims&, padding, 0), option(const Dims&, dilation, 1),            \
                     option(std::int64_t, groups, 1), option(Channels, channels, Channels::first)) \
  ESPALIER_DETAIL_OP(conv_transpose##n##d, dense, gathers,                                         \
                     "Computes a transposed convolution, like PyTorch's function of this name. "   \
                     "`weight` is [Ci, Co / groups, kernel…] and `bias` is [Co]. Throws unless "   \
                     "`output_padding` is less than the stride or the dilation.",                  \
                     dense(x), dense(weight), optional(bias, {}), option(const Dims&, stride, 1),  \
                     option(const Dims&, padding, 0), option(const Dims&, output_padding, 0),      \
                     option(std::int64_t, groups, 1), option(const Dims&, dilation, 1),            \
                     option(Channels, channels, Channels::first))                                  \
  ESPALIER_DETAIL_OP(max_pool##n##d, dense, rowwise,                                               \
                     "Returns the maximum of each window. `stride` defaults to `kernel`, and "     \
                     "`ceil_mode` rounds the output size up. The gradient goes to a window's "     \
                     "first largest element. Throws if `padding` is more than half of `kernel`.",  \
                     dense(x), option(const Dims&, kernel), option(const Dims&, stride, {}),       \
                     option(const Dims&, padding, 0), option(const Dims&, dilation, 1),            \
                     option(bool, ceil_mode, false), option(Channels, channels, Channels::first))  \
  ESPALIER_DETAIL_OP(avg_pool##n##d, dense, rowwise,                                               \
                     "Returns the mean of each window. `stride` defaults to `kernel`, "            \
                     "`ceil_mode` rounds the output size up, and `count_include_pad` counts the "  \
                     "padding in the mean. Throws if `padding` is more than half of `kernel`.",    \
                     dense(x), option(const Dims&, kernel), option(const Dims&, stride, {}),       \
                     option(const Dims&, padding, 0), option(bool, ceil_mode, false),              \
                     option(bool, count_include_pad, true),                                        \
                     option(Channels, channels, Channels::first))                                  \
  ESPALIER_DETAIL_OP(adaptive_avg_pool##n##d, dense, rowwise,                                      \
                     "Averages over windows that are chosen so that the result has the spatial "   \
                     "size `size`.",                                                               \
                     dense(x), option(const Dims&, size), option(Channels, channels, Channels::first))
// clang-format on

ESPALIER_DETAIL_GRID_OPS(2)
ESPALIER_DETAIL_GRID_OPS(3)

/// How `interpolate` computes a value between cells. The modes are PyTorch's.
enum class Interpolation : std::uint8_t {
  nearest,
  nearest_exact,
  linear,  ///< PyTorch's linear, bilinear and trilinear.
  cubic,   ///< PyTorch's bicubic, for any number of axes.
  area,
};

/// The options of `interpolate`.
struct InterpolateOptions {
  /// Give either the result's spatial `size` or a `scale_factor`. Each is one number, or one for
  /// each spatial axis.
  Dims size = {};
  std::vector<double> scale_factor = {};
  /// The interpolation method.
  Interpolation mode = Interpolation::nearest;
  /// If true, the centres of the corner cells stay in place, instead of their outer edges. Only the
  /// modes `linear` and `cubic` accept it.
  bool align_corners = false;
  /// The layout of the input and of the result.
  Channels channels = Channels::first;
};

ESPALIER_DETAIL_OP(interpolate, dense, rowwise,
                   "Resizes every spatial axis of a dense tensor, like PyTorch's `interpolate`. "
                   "Throws unless exactly one of a size and a scale factor is given.",
                   dense(x), option(const InterpolateOptions&, options))

/// What `pad` adds: a constant, a mirror image, the edge value, or the values from the other end.
enum class PadMode : std::uint8_t { constant, reflect, replicate, circular };

ESPALIER_DETAIL_OP(pad, like(x), rowwise,
                   "Pads a tensor of any kind, like PyTorch's `pad`. `sizes` holds pairs: the "
                   "entries to add before and after the last axis, then the axis before it, and "
                   "so on. A negative size crops. `value` fills the padding in the constant mode. "
                   "Throws if an axis is too short to be cropped, reflected or wrapped that far.",
                   tensor(x), option(const Dims&, sizes), option(PadMode, mode, PadMode::constant),
                   option(double, value, 0))

ESPALIER_DETAIL_OP(pixel_shuffle, dense, rowwise,
                   "Moves each group of factorⁿ adjacent channels into a block of cells, so that "
                   "each of the n spatial axes grows by `factor`. n is 2 or 3. Throws unless the "
                   "channels are a multiple of factorⁿ.",
                   dense(x), option(std::int64_t, factor),
                   option(Channels, channels, Channels::first))

ESPALIER_DETAIL_OP(pixel_unshuffle, dense, rowwise,
                   "Reverses `pixel_shuffle`: it moves each block of cells into channels. Throws "
                   "unless each spatial size is a multiple of `factor`.",
                   dense(x), option(std::int64_t, factor),
                   option(Channels, channels, Channels::first))

}  // namespace espalier
