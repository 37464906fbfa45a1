#include "oracle/grids.hpp"

#include <algorithm>
#include <cmath>

#include "oracle/order.hpp"

namespace oracle {
namespace {

using std::int64_t;

Sizes spatial_sizes(const Array& x) { return {x.shape.begin() + 2, x.shape.end()}; }

Array zeros_on(int64_t items, int64_t channels, Sizes sizes) {
  sizes.insert(sizes.begin(), {items, channels});
  return Array::zeros(sizes);
}

constexpr int64_t kInPadding = -1, kPastPadding = -2;

/// The cell of the `fine` grid that lies under `tap` of the window of `cell`.
int64_t cell_under(int64_t cell, const Sizes& coarse, int64_t tap, const Sizes& kernel,
                   const Sizes& fine, const GridSteps& steps) {
  int64_t under = 0, step = 1, outside = 0;
  for (int axis = int(fine.size()) - 1; axis >= 0; --axis) {
    const int64_t at = cell % coarse[axis] * steps.stride[axis] - steps.padding[axis] +
                       tap % kernel[axis] * steps.dilation[axis];
    if (at >= fine[axis] + steps.padding[axis]) return kPastPadding;
    outside += at < 0 || at >= fine[axis];
    under += at * step;
    step *= fine[axis];
    cell /= coarse[axis];
    tap /= kernel[axis];
  }
  return outside > 0 ? kInPadding : under;
}

Sizes window_counts(Sizes sizes, const Sizes& kernel, const GridSteps& steps, bool ceil_mode) {
  for (std::size_t axis = 0; axis < sizes.size(); ++axis) {
    const int64_t end = sizes[axis] + steps.padding[axis], stride = steps.stride[axis],
                  room = end + steps.padding[axis] - steps.dilation[axis] * (kernel[axis] - 1) - 1;
    sizes[axis] = room / stride + 1;
    if (ceil_mode && room % stride != 0 && sizes[axis] * stride < end) ++sizes[axis];
  }
  return sizes;
}

/// Calls `f(place in coarse, place in fine, weight)` for each product of a convolution. The
/// weight's first axis counts the channels of `coarse`.
template <class F>
void each_product(const Array& coarse, const Array& fine, const Array& weight,
                  const GridSteps& steps, int64_t groups, F f) {
  const Sizes outer = spatial_sizes(coarse), inner = spatial_sizes(fine),
              kernel = spatial_sizes(weight);
  const int64_t cells = product(outer), taps = product(kernel), size = product(inner),
                channels = weight.shape[0], share = weight.shape[1];
  for (int64_t pair = 0; pair < cells * taps; ++pair) {
    const int64_t cell = pair / taps, tap = pair % taps,
                  under = cell_under(cell, outer, tap, kernel, inner, steps);
    for (int64_t plane = 0; under >= 0 && plane < coarse.shape[0] * channels; ++plane) {
      const int64_t c = plane % channels,
                    first = plane / channels * fine.shape[1] + c / (channels / groups) * share;
      for (int64_t i = 0; i < share; ++i)
        f(plane * cells + cell, (first + i) * size + under,
          weight.values[(c * share + i) * taps + tap]);
    }
  }
}

/// Keys's cubic, with a = −0.75.
double cubic_weight(double distance) {
  const double d = std::abs(distance), a = -0.75;
  return d <= 1 ? ((a + 2) * d - (a + 3)) * d * d + 1 : a * (((d - 5) * d + 8) * d - 4);
}

double resampled(const Values& line, int64_t at, int64_t size, espalier::Interpolation mode,
                 bool align_corners) {
  using enum espalier::Interpolation;
  const int64_t given = std::ssize(line);
  if (mode == nearest) return line[at * given / size];
  if (mode == nearest_exact) return line[(2 * at + 1) * given / (2 * size)];
  if (mode == area) {
    return statistic(Reduction::mean)(
        {line.begin() + at * given / size, line.begin() + ((at + 1) * given + size - 1) / size});
  }
  const double place = align_corners
                           ? double(at * (given - 1)) / double(std::max<int64_t>(size - 1, 1))
                           : (double(at) + 0.5) * double(given) / double(size) - 0.5;
  const int64_t low = int64_t(std::floor(place)), reach = mode == cubic ? 2 : 1;
  double total = 0;
  for (int64_t i = low + 1 - reach; i <= low + reach; ++i) {
    const double distance = place - double(i);
    total += line[std::clamp<int64_t>(i, 0, given - 1)] *
             (mode == cubic ? cubic_weight(distance) : 1 - std::abs(distance));
  }
  return total;
}

}  // namespace

Array grid_conv(const Array& x, const Array& weight, const GridSteps& steps, int64_t groups) {
  Array y = zeros_on(x.shape[0], weight.shape[0],
                     window_counts(spatial_sizes(x), spatial_sizes(weight), steps, false));
  each_product(y, x, weight, steps, groups,
               [&](int64_t to, int64_t from, double w) { y.values[to] += w * x.values[from]; });
  return y;
}

Array grid_conv_transpose(const Array& x, const Array& weight, const GridSteps& steps,
                          const Sizes& output_padding, int64_t groups) {
  Sizes sizes = spatial_sizes(x);
  for (std::size_t axis = 0; axis < sizes.size(); ++axis) {
    sizes[axis] = (sizes[axis] - 1) * steps.stride[axis] - 2 * steps.padding[axis] +
                  steps.dilation[axis] * (weight.shape[2 + axis] - 1) + output_padding[axis] + 1;
  }
  Array y = zeros_on(x.shape[0], weight.shape[1] * groups, sizes);
  each_product(x, y, weight, steps, groups,
               [&](int64_t from, int64_t to, double w) { y.values[to] += w * x.values[from]; });
  return y;
}

Array grid_pool(const Array& x, const Sizes& kernel, const GridSteps& steps, bool ceil_mode,
                Reduction op, double filler) {
  const Sizes fine = spatial_sizes(x), coarse = window_counts(fine, kernel, steps, ceil_mode);
  Array y = zeros_on(x.shape[0], x.shape[1], coarse);
  const int64_t cells = product(coarse);
  for (int64_t at = 0; at < std::ssize(y.values); ++at) {
    Values window;
    for (int64_t tap = 0; tap < product(kernel); ++tap) {
      const int64_t under = cell_under(at % cells, coarse, tap, kernel, fine, steps);
      if (under >= 0) window.push_back(x.values[at / cells * product(fine) + under]);
      if (under == kInPadding && !std::isnan(filler)) window.push_back(filler);
    }
    y.values[at] = statistic(op)(window);
  }
  return y;
}

Array resize(const Array& x, const Sizes& size, espalier::Interpolation mode, bool align_corners) {
  Array y = x;
  for (int axis = 0; axis < std::ssize(size); ++axis) {
    const auto resize_line = [&](const Values& line) {
      Values result(size[axis]);
      for (int64_t at = 0; at < size[axis]; ++at)
        result[at] = resampled(line, at, size[axis], mode, align_corners);
      return result;
    };
    y = along(y, 2 + axis, resize_line, size[axis]);
  }
  return y;
}

Array pad_axis(const Array& x, int axis, int64_t before, int64_t after, espalier::PadMode mode) {
  using enum espalier::PadMode;
  const int64_t size = x.shape[axis];
  Indices sources = steps(-before, size + after);
  for (int64_t& at : sources) {
    if (at >= 0 && at < size) continue;
    at = mode == constant    ? -1
         : mode == replicate ? std::clamp<int64_t>(at, 0, size - 1)
         : mode == circular  ? (at + size) % size
         : at < 0            ? -at
                             : 2 * (size - 1) - at;
  }
  return take(x, axis, sources);
}

}  // namespace oracle
