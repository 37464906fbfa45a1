// Dense convolutions. They are GatherGemms whose relation is a window over the grid.
#include "espalier/ops/dense.hpp"
#include "ops/grid.hpp"
#include "ops/moves.hpp"
#include "ops/product.hpp"

namespace espalier::detail::rules {
namespace {

struct DenseConv {
  std::string_view op;
  int axes;
  Dims stride, padding, dilation;
  i64 groups;
  Channels channels;
  /// Present if the convolution is transposed.
  std::optional<Dims> output_padding = {};
};

/// Checks the weight against the input's channels, and returns the result's.
i64 output_channels(const DenseConv& conv, i64 channels, const Shape& weight) {
  const bool transposed = conv.output_padding.has_value();
  if (conv.groups < 1) fail(conv.op, "groups must be positive, but is ", conv.groups);
  if (weight.rank() != conv.axes + 2 || weight.numel() == 0 || weight[0] % conv.groups != 0 ||
      (transposed ? weight[0] : weight[1] * conv.groups) != channels) {
    fail(conv.op, "for ", channels, " input channels in ", conv.groups,
         " groups, the weight must be ", transposed ? "[Ci, Co / groups" : "[Co, Ci / groups", ", ",
         conv.axes, " kernel sizes], but is ", weight);
  }
  return transposed ? weight[1] * conv.groups : weight[0];
}

ir::GridWindow window_of(const DenseConv& conv, const GridAxes& grid, const Shape& x,
                         const Shape& weight) {
  const std::vector stride = grid.each("stride", conv.stride, 1),
                    padding = grid.each("padding", conv.padding, 0),
                    dilation = grid.each("dilation", conv.dilation, 1);
  const std::vector extra = grid.each("output_padding", conv.output_padding.value_or(0), 0);
  ir::GridWindow window;
  for (int i = 0; i < conv.axes; ++i) {
    const i64 size = x[grid.axis(i)], kernel = weight[2 + i], span = (kernel - 1) * dilation[i] + 1;
    if (extra[i] >= std::max(stride[i], dilation[i]))
      fail(conv.op, "output_padding must be less than the stride or the dilation, but is ",
           extra[i]);
    const i64 fine =
        conv.output_padding ? (size - 1) * stride[i] - 2 * padding[i] + span + extra[i] : size;
    if (fine < 1 || fine + span + 2 * padding[i] > kMaxWidth)
      fail(conv.op, "an axis of ", size, " cells would give ", fine, " with a window of ", span);
    const i64 coarse = conv.output_padding ? size : grid.places(size, span, stride[i], padding[i]);
    window.axes[3 - conv.axes + i] = {int(fine),      int(coarse),      int(kernel),
                                      int(stride[i]), int(dilation[i]), int(-padding[i])};
  }
  return conv.output_padding ? window.transposed() : window;
}

RulePtr dense_conv(const DenseConv& conv, const Type& x, const Type& weight, const Type& bias) {
  const std::string_view op = conv.op;
  const GridAxes grid(op, x, conv.axes, conv.channels);
  check_device(op, "the weight", weight, x);
  check_floating(op, "the input", x);
  check_floating(op, "the weight", weight);
  const i64 in = x.shape[grid.channel_axis()], out = output_channels(conv, in, weight.shape);
  const ir::GridWindow window = window_of(conv, grid, x.shape, weight.shape);
  Shape shape = x.shape.with(grid.channel_axis(), out);
  for (int i = 0; i < conv.axes; ++i)
    shape = shape.with(grid.axis(i), window.axes[3 - conv.axes + i].result);
  Type rows{{shape.numel() / out, out}, nullptr, x.device, promote(x.dtype, weight.dtype)};
  check_rows(op, std::max(rows.shape[0], x.shape.numel() / in));
  const DType multiplied = rows.dtype;
  check_per_channel(op, "the bias", bias, rows);

  const auto moves = [](const ir::GridWindow::Axis& axis) {
    return axis.kernel > 1 || axis.source != axis.result || axis.offset != 0 ||
           axis.step != axis.divisor || axis.step > 1;
  };
  ir::GatherGemm how{std::ranges::any_of(window.axes, moves) ? ir::grid_relation(window) : nullptr,
                     out, in, conv.groups};
  how.transposed = conv.output_padding.has_value();
  how.taps_last = how.taps() > 1;
  return rule(
      op, {shape, nullptr, x.device, rows.dtype}, [=, first = grid.channels_first()](Values given) {
        const i64 items = shape[0];
        const Value source =
            first ? transpose_planes(given[0], in, given[0]->size / items / in) : given[0];
        Value result =
            ir::gather_gemm(source, for_gemm(source, given[1]), rows.shape[0], multiplied, how, op);
        if (given[2]) result = scale_and_shift(std::move(result), nullptr, given[2], rows, "bias");
        return first ? transpose_planes(result, rows.shape[0] / items, out) : result;
      });
}

}  // namespace

RulePtr conv2d(const Type& x, const Type& weight, const Type& bias, const Dims& stride,
               const Dims& padding, const Dims& dilation, i64 groups, Channels channels) {
  return dense_conv({"conv2d", 2, stride, padding, dilation, groups, channels}, x, weight, bias);
}

RulePtr conv3d(const Type& x, const Type& weight, const Type& bias, const Dims& stride,
               const Dims& padding, const Dims& dilation, i64 groups, Channels channels) {
  return dense_conv({"conv3d", 3, stride, padding, dilation, groups, channels}, x, weight, bias);
}

RulePtr conv_transpose2d(const Type& x, const Type& weight, const Type& bias, const Dims& stride,
                         const Dims& padding, const Dims& output_padding, i64 groups,
                         const Dims& dilation, Channels channels) {
  return dense_conv(
      {"conv_transpose2d", 2, stride, padding, dilation, groups, channels, output_padding}, x,
      weight, bias);
}

RulePtr conv_transpose3d(const Type& x, const Type& weight, const Type& bias, const Dims& stride,
                         const Dims& padding, const Dims& output_padding, i64 groups,
                         const Dims& dilation, Channels channels) {
  return dense_conv(
      {"conv_transpose3d", 3, stride, padding, dilation, groups, channels, output_padding}, x,
      weight, bias);
}

}  // namespace espalier::detail::rules
