// Weights are rearranged on the host. That happens only once, and compiling a kernel for each of a
// model's shapes would take longer than the copy does.
#include "espalier/io/weights.hpp"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <vector>

#include "core/numbers.hpp"
#include "core/text.hpp"

namespace espalier {
namespace detail {
namespace {

constexpr std::string_view kOp = "import_weight";

/// One axis of a stored weight. In the result, it is padded at the front with `lead` zeros.
struct Axis {
  i64 size = 1, stride = 0, lead = 0;

  i64 padded() const { return lead + size; }
};

/// Where a stored weight keeps each element.
struct Arrangement {
  Axis out, in;
  std::vector<Axis> kernel;
  /// The outputs come in this many groups, which lie `group_stride` apart.
  i64 groups = 1, group_stride = 0;

  Shape kernel_shape() const {
    std::vector<i64> sizes;
    for (const Axis& axis : kernel) sizes.push_back(axis.size);
    return sizes;
  }
};

std::string_view description(WeightLayout layout) {
  switch (layout) {
    case WeightLayout::spconv1: return "spconv 1 stores [K…, Ci, Co]";
    case WeightLayout::spconv2: return "spconv 2 stores [Co, K…, Ci]";
    case WeightLayout::spconv2_native: return "spconv 2's native algorithm stores [K…, Co, Ci]";
    case WeightLayout::torchsparse1:
    case WeightLayout::torchsparse2: return "torchsparse stores [taps, Ci, Co] or [Ci, Co]";
    case WeightLayout::minkowski: return "MinkowskiEngine stores [taps, Ci, Co] or [Ci, Co]";
    case WeightLayout::torch_conv: return "PyTorch's convolution stores [Co, Ci / groups, K…]";
    case WeightLayout::torch_conv_transpose:
      return "PyTorch's transposed convolution stores [Ci, Co / groups, K…]";
  }
  fail(kOp, "there is no layout ", static_cast<int>(layout));
}

Axis stored_axis(const Shape& shape, int index) {
  if (index < 0) index += shape.rank();
  return {shape[index], shape.slice(index + 1).numel()};
}

/// Whether the layer's stride is 1. Throws if none was given; `because` says why it matters.
bool is_unstrided(const ImportWeightOptions& options, std::string_view because) {
  if (!options.stride) fail(kOp, "give the layer's `stride` (1 if it is submanifold): ", because);
  return *options.stride == 1;
}

/// The sizes that `options.kernel` gives, with a lone one repeated for each of `axes`.
Shape given_kernel(const ImportWeightOptions& options, int axes) {
  std::vector<i64> sizes = options.kernel.values();
  if (sizes.size() > 3 || std::ranges::any_of(sizes, [](i64 size) { return size < 1; }))
    fail(kOp, "the kernel [", join(sizes), "] must be one, two or three positive sizes");
  if (sizes.size() == 1) sizes.resize(axes, i64{sizes.front()});
  return sizes;
}

/// Describes a weight whose shape has the kernel's axes, starting at the axis `first`.
Arrangement shaped(const Shape& shape, WeightLayout layout, const ImportWeightOptions& options,
                   int out, int in, int first) {
  const int axes = shape.rank() - 2;
  if (axes != 2 && axes != 3)
    fail(kOp, description(layout), " for a 2D or 3D kernel, but the shape is ", shape);
  Arrangement stored{stored_axis(shape, out), stored_axis(shape, in), {}};
  for (int axis = 0; axis < axes; ++axis) stored.kernel.push_back(stored_axis(shape, first + axis));
  const Shape given = given_kernel(options, axes);
  if (given.rank() > 0 && given != stored.kernel_shape())
    fail(kOp, description(layout), ", so the shape ", shape, " does not have the kernel ", given);
  return stored;
}

/// spconv 2 runs an unstrided layer with one tap as a matrix product, for which it views the
/// weight's memory as [Ci, Co].
Arrangement as_spconv2_reads(Arrangement stored, const ImportWeightOptions& options) {
  if (stored.kernel_shape().numel() == 1 &&
      is_unstrided(options,
                   "spconv 2 reads a kernel of one tap as [Ci, Co] unless it is strided")) {
    stored.out.stride = 1;
    stored.in.stride = stored.out.size;
  }
  return stored;
}

/// PyTorch stores a transposed convolution as [Ci, Co / groups], but we need [Co, Ci / groups].
Arrangement regrouped(Arrangement stored, int groups) {
  if (stored.in.size % groups != 0)
    fail(kOp, "the ", stored.in.size, " input channels do not divide into ", groups, " groups");
  stored.in.size /= groups;
  stored.groups = groups;
  stored.group_stride = stored.in.size * stored.in.stride;
  return stored;
}

Shape kernel_of_taps(i64 taps, const ImportWeightOptions& options) {
  const Shape given = given_kernel(options, 3);
  if (given.rank() > 0) {
    if (given.numel() != taps)
      fail(kOp, "the kernel ", given, " has ", given.numel(), " taps, but the weight has ", taps);
    return given;
  }
  const i64 side = std::llround(std::cbrt(static_cast<double>(taps)));
  if (side * side * side != taps) fail(kOp, "give the `kernel`: ", taps, " taps are not a cube");
  return {side, side, side};
}

/// How many voxels a submanifold kernel of even volume reaches back along an axis of this size.
i64 reach_back(WeightLayout layout, i64 size) {
  if (layout == WeightLayout::torchsparse2) return 0;
  if (layout == WeightLayout::minkowski && size % 2 == 0) return 0;
  return (size - 1) / 2;
}

/// Describes a weight of the shape [taps, Ci, Co], or [Ci, Co] if it has one tap.
Arrangement listed(const Shape& shape, WeightLayout layout, const ImportWeightOptions& options) {
  if (shape.rank() != 2 && shape.rank() != 3)
    fail(kOp, description(layout), ", but the shape is ", shape);
  const Shape kernel = kernel_of_taps(shape.rank() == 3 ? shape[0] : 1, options);
  const bool even = kernel.numel() % 2 == 0;
  const bool last_fastest = even && layout != WeightLayout::minkowski;
  const bool off_centre =
      even && is_unstrided(options, "an even kernel is padded with zeros unless it is strided");

  Arrangement stored{stored_axis(shape, -1), stored_axis(shape, -2), {}};
  for (int axis = 0; axis < kernel.rank(); ++axis) {
    const Shape faster = last_fastest ? kernel.slice(axis + 1) : kernel.slice(0, axis);
    const i64 size = kernel[axis], back = reach_back(layout, size), forward = size - 1 - back;
    stored.kernel.push_back(
        {size, faster.numel() * shape[-2] * shape[-1], off_centre ? forward - back : 0});
  }
  return stored;
}

Arrangement arrangement_of(const Shape& shape, WeightLayout layout,
                           const ImportWeightOptions& options) {
  switch (layout) {
    case WeightLayout::spconv1: return shaped(shape, layout, options, -1, -2, 0);
    case WeightLayout::spconv2:
      return as_spconv2_reads(shaped(shape, layout, options, 0, -1, 1), options);
    case WeightLayout::spconv2_native:
      return as_spconv2_reads(shaped(shape, layout, options, -2, -1, 0), options);
    case WeightLayout::torch_conv: return shaped(shape, layout, options, 0, 1, 2);
    case WeightLayout::torch_conv_transpose:
      return regrouped(shaped(shape, layout, options, 1, 0, 2), options.groups);
    default: return listed(shape, layout, options);
  }
}

/// Copies the weight to Espalier's layout. `stored` has three kernel axes, in the order x, y, z.
Tensor rearranged(const Tensor& weight, const Arrangement& stored) {
  const Axis out = stored.out, in = stored.in;
  const Axis x = stored.kernel[0], y = stored.kernel[1], z = stored.kernel[2];
  const Shape shape{stored.groups * out.size, x.padded(), y.padded(), z.padded(), in.size};
  const i64 bytes = static_cast<i64>(size_of(weight.dtype()));
  std::vector<std::byte> from(weight.nbytes()), to(shape.numel() * bytes);
  weight.copy_bytes_to(from.data());

  for (i64 o = 0; o < shape[0]; ++o) {
    const i64 start = o / out.size * stored.group_stride + o % out.size * out.stride;
    for (i64 tap = 0; tap < x.size * y.size * z.size; ++tap) {
      const i64 i = tap / (y.size * z.size), j = tap / z.size % y.size, k = tap % z.size;
      const i64 source = start + i * x.stride + j * y.stride + k * z.stride;
      const i64 row = ((o * shape[1] + x.lead + i) * shape[2] + y.lead + j) * shape[3] + z.lead + k;
      for (i64 c = 0; c < in.size; ++c)
        std::memcpy(&to[(row * in.size + c) * bytes], &from[(source + c * in.stride) * bytes],
                    bytes);
    }
  }
  return Tensor::from_bytes(to.data(), shape, weight.dtype(), weight.device());
}

}  // namespace
}  // namespace detail

Tensor import_weight(const Tensor& weight, WeightLayout layout,
                     const ImportWeightOptions& options) {
  using namespace detail;
  if (!weight.defined()) fail(kOp, "the weight is undefined");
  if (weight.numel() == 0) fail(kOp, "the weight is empty: its shape is ", weight.shape());
  if (options.groups < 1) fail(kOp, "the number of groups, ", options.groups, ", must be positive");
  if (const Int3 stride = options.stride.value_or(1); std::min({stride.x, stride.y, stride.z}) < 1)
    fail(kOp, "the stride ", stride, " must be positive");

  Arrangement stored = arrangement_of(weight.shape(), layout, options);
  if (const i64 outputs = stored.groups * stored.out.size; outputs % options.groups != 0)
    fail(kOp, "the ", outputs, " output channels do not divide into ", options.groups, " groups");
  if (options.axes == AxisOrder::zyx) std::ranges::reverse(stored.kernel);
  stored.kernel.resize(3);
  return rearranged(weight, stored);
}

}  // namespace espalier
