// Pooling and resizing dense tensors.
#include <cmath>

#include "espalier/ops/dense.hpp"
#include "ops/grid.hpp"
#include "ops/resample.hpp"

namespace espalier::detail::rules {
namespace {

struct DensePool {
  std::string_view op;
  int axes;
  Dims kernel, stride, padding, dilation;
  bool ceil_mode;
  Channels channels;
  /// Present for an average.
  std::optional<bool> count_include_pad = {};
};

RulePtr dense_pool(const DensePool& pool, const Type& x) {
  const GridAxes grid(pool.op, x, pool.axes, pool.channels);
  const std::vector kernel = grid.each("kernel", pool.kernel, 1),
                    padding = grid.each("padding", pool.padding, 0),
                    dilation = grid.each("dilation", pool.dilation, 1);
  const std::vector stride =
      pool.stride.values().empty() ? kernel : grid.each("stride", pool.stride, 1);
  std::vector<AxisFilter> filters;
  for (int i = 0; i < pool.axes; ++i) {
    if (2 * padding[i] > kernel[i])
      fail(pool.op, "the padding ", padding[i], " is more than half of the kernel ", kernel[i]);
    const i64 size = x.shape[grid.axis(i)], span = (kernel[i] - 1) * dilation[i] + 1;
    AxisFilter& filter = filters.emplace_back(AxisFilter{
        grid.axis(i), pool.count_include_pad ? AxisFilter::Kind::sum : AxisFilter::Kind::largest});
    for (i64 place = 0, count = grid.places(size, span, stride[i], padding[i], pool.ceil_mode);
         place < count; ++place) {
      const i64 first = place * stride[i] - padding[i],
                last = std::min(first + span, size + padding[i]);
      const i64 terms = pool.count_include_pad.value_or(true)
                            ? last - first
                            : std::min(last, size) - std::max<i64>(first, 0);
      for (i64 cell = first; cell < std::min(last, size); cell += dilation[i]) {
        if (cell >= 0) filter.add(cell, pool.count_include_pad ? 1 / double(terms) : 1);
      }
      filter.end_entry();
    }
  }
  return resampled(pool.op, x, std::move(filters));
}

/// Adds the terms of entry `place`, in resizing an axis from `size` to `count`. `scale` is the old
/// cells that a new one spans. Places are computed in float32, as PyTorch's are.
void add_resized(AxisFilter& filter, const InterpolateOptions& options, i64 size, i64 count,
                 float scale, i64 place) {
  const auto add = [&](i64 cell, double weight) {
    if (weight != 0) filter.add(std::clamp<i64>(cell, 0, size - 1), weight);
  };
  if (options.mode == Interpolation::area) {
    const i64 first = place * size / count, last = ceil_div((place + 1) * size, count);
    for (i64 cell = first; cell < last; ++cell) add(cell, 1 / double(last - first));
    return;
  }
  if (filter.kind == AxisFilter::Kind::copy)
    return add(i64((float(place) + (options.mode == Interpolation::nearest ? 0.f : 0.5f)) * scale),
               1);
  const float centre = !options.align_corners ? (float(place) + 0.5f) * scale - 0.5f
                       : count > 1            ? float(size - 1) / float(count - 1) * float(place)
                                              : 0;
  const auto cell = i64(std::floor(centre));
  if (options.mode == Interpolation::linear) {
    for (const i64 each : {cell, cell + 1}) add(each, 1 - std::abs(centre - double(each)));
    return;
  }
  // Keys's cubic convolution, with PyTorch's constant.
  constexpr double kA = -0.75;
  for (i64 each = cell - 1; each <= cell + 2; ++each) {
    const double d = std::abs(centre - double(each));
    add(each, d <= 1 ? ((kA + 2) * d - (kA + 3)) * d * d + 1 : kA * (((d - 5) * d + 8) * d - 4));
  }
}

RulePtr resized(std::string_view op, const Type& x, int axes, const InterpolateOptions& options) {
  const GridAxes grid(op, x, axes, options.channels);
  std::vector<double> factors = options.scale_factor;
  if (options.size.values().empty() == factors.empty())
    fail(op, "give either a size or a scale_factor");
  if (factors.size() == 1) factors.resize(axes, factors.front());
  if (!factors.empty() && std::ssize(factors) != axes)
    fail(op, "scale_factor must be one number or ", axes, ", but has ", factors.size());
  const bool blends = options.mode == Interpolation::linear || options.mode == Interpolation::cubic;
  if (options.align_corners && !blends)
    fail(op, "align_corners is only for the modes linear and cubic");
  std::vector<i64> sizes = options.size.values();
  for (int i = 0; i < std::ssize(factors); ++i) {
    const double size = std::floor(double(x.shape[grid.axis(i)]) * factors[i]);
    if (!(size >= 1 && size <= double(kMaxWidth)))
      fail(op, "the scale_factor ", factors[i], " would give an axis of ", size, " cells");
    sizes.push_back(i64(size));
  }
  sizes = grid.each("size", sizes, 1);

  std::vector<AxisFilter> filters;
  for (int i = 0; i < axes; ++i) {
    const i64 size = x.shape[grid.axis(i)];
    const float scale =
        factors.empty() || size == sizes[i] ? float(size) / float(sizes[i]) : float(1 / factors[i]);
    AxisFilter& filter = filters.emplace_back(AxisFilter{
        grid.axis(i), blends || options.mode == Interpolation::area ? AxisFilter::Kind::sum
                                                                    : AxisFilter::Kind::copy});
    for (i64 place = 0; place < sizes[i]; ++place) {
      add_resized(filter, options, size, sizes[i], scale, place);
      filter.end_entry();
    }
  }
  return resampled(op, x, std::move(filters));
}

}  // namespace

RulePtr max_pool2d(const Type& x, const Dims& kernel, const Dims& stride, const Dims& padding,
                   const Dims& dilation, bool ceil_mode, Channels channels) {
  return dense_pool({"max_pool2d", 2, kernel, stride, padding, dilation, ceil_mode, channels}, x);
}

RulePtr max_pool3d(const Type& x, const Dims& kernel, const Dims& stride, const Dims& padding,
                   const Dims& dilation, bool ceil_mode, Channels channels) {
  return dense_pool({"max_pool3d", 3, kernel, stride, padding, dilation, ceil_mode, channels}, x);
}

RulePtr avg_pool2d(const Type& x, const Dims& kernel, const Dims& stride, const Dims& padding,
                   bool ceil_mode, bool count_include_pad, Channels channels) {
  return dense_pool(
      {"avg_pool2d", 2, kernel, stride, padding, 1, ceil_mode, channels, count_include_pad}, x);
}

RulePtr avg_pool3d(const Type& x, const Dims& kernel, const Dims& stride, const Dims& padding,
                   bool ceil_mode, bool count_include_pad, Channels channels) {
  return dense_pool(
      {"avg_pool3d", 3, kernel, stride, padding, 1, ceil_mode, channels, count_include_pad}, x);
}

RulePtr adaptive_avg_pool2d(const Type& x, const Dims& size, Channels channels) {
  return resized("adaptive_avg_pool2d", x, 2,
                 {.size = size, .mode = Interpolation::area, .channels = channels});
}

RulePtr adaptive_avg_pool3d(const Type& x, const Dims& size, Channels channels) {
  return resized("adaptive_avg_pool3d", x, 3,
                 {.size = size, .mode = Interpolation::area, .channels = channels});
}

RulePtr interpolate(const Type& x, const InterpolateOptions& options) {
  return resized("interpolate", x, x.shape.rank() - 2, options);
}

}  // namespace espalier::detail::rules
