#include "coords/window.hpp"

#include <algorithm>
#include <array>

#include "core/text.hpp"
#include "espalier/coords/types.hpp"

namespace espalier::detail {
namespace {

constexpr i64 kLimit = kMaxCoordinate;

i64 floor_div(i64 value, i64 step) { return value / step - i64(value % step < 0); }

}  // namespace

void Window::check(std::string_view op) const {
  const char* name = mode == Mode::blocks ? "factor" : "kernel";
  for (int axis = 0; axis < 3; ++axis) {
    if (kernel[axis] < 1) fail(op, "the ", name, " ", kernel, " must be positive");
    if (stride[axis] < 1) fail(op, "the stride ", stride, " must be positive");
    if (dilation[axis] < 1) fail(op, "the dilation ", dilation, " must be positive");
    if (padding[axis] < 0) fail(op, "the padding ", padding, " must not be negative");
    if (const int extra = output_padding[axis];
        extra < 0 || extra >= std::max(stride[axis], dilation[axis])) {
      fail(op, "the output padding ", output_padding, " must be from 0 to below the stride ",
           stride, " or the dilation ", dilation);
    }
    const i64 reach = std::max<i64>(kernel[axis] - 1, 1) * dilation[axis];
    if (std::max<i64>({reach, stride[axis], padding[axis],
                       i64{stride[axis] - 1} * dilation[axis]}) > kLimit) {
      fail(op, "the window, ", *this, ", reaches beyond the limit of ", kLimit, " voxels");
    }
  }
}

std::optional<Int3> Window::grid_after(std::string_view op, const std::optional<Int3>& grid) const {
  if (!grid) return std::nullopt;
  Int3 result;
  for (int axis = 0; axis < 3; ++axis) {
    const i64 size = (*grid)[axis], span = i64{kernel[axis] - 1} * dilation[axis] + 1;
    const i64 both = 2 * padding[axis];
    const i64 after = mode == Mode::blocks ? ceil_div(size, stride[axis])
                      : mode == Mode::sliding
                          ? floor_div(size + both - span, stride[axis]) + 1
                          : (size - 1) * stride[axis] + span - both + output_padding[axis];
    if (after < 1) {
      fail(op, "the ", "xyz"[axis], " axis vanishes: ",
           mode == Mode::sliding ? "the kernel is larger than the padded grid"
                                 : "the padding removes all of the grid",
           " (grid ", *grid, ", ", *this, ")");
    }
    if (after > kLimit + 1) {
      fail(op, "the grid ", *grid, " would grow to ", after, " along ", "xyz"[axis],
           ", beyond the limit of ", kLimit + 1);
    }
    result[axis] = static_cast<int>(after);
  }
  return result;
}

std::optional<Bounds> Window::hull_after(const Bounds& hull,
                                         const std::optional<Int3>& new_grid) const {
  if (hull.empty()) return Bounds{};
  Bounds result;
  for (int axis = 0; axis < 3; ++axis) {
    const i64 reach = i64{kernel[axis] - 1} * dilation[axis], step = stride[axis],
              pad = padding[axis];
    i64 low = hull.lowest[axis], high = hull.highest[axis];
    low = mode == Mode::transposed ? low * step - pad : -floor_div(reach - pad - low, step);
    high = mode == Mode::transposed ? high * step - pad + reach : floor_div(high + pad, step);
    if (new_grid) {
      low = std::clamp<i64>(low, 0, (*new_grid)[axis] - 1);
      high = std::clamp<i64>(high, 0, (*new_grid)[axis] - 1);
    }
    if (low < -kLimit || high > kLimit) return std::nullopt;
    result.lowest[axis] = static_cast<int>(low);
    result.highest[axis] = static_cast<int>(high);
  }
  return result;
}

bool operator<(const Window& a, const Window& b) {
  const auto numbers = [](const Window& w) {
    std::array<int, 16> all{static_cast<int>(w.mode)};
    int* next = &all[1];
    for (const Int3 part : {w.kernel, w.stride, w.padding, w.dilation, w.output_padding}) {
      for (int axis = 0; axis < 3; ++axis) *next++ = part[axis];
    }
    return all;
  };
  return numbers(a) < numbers(b);
}

std::string to_string(const Window& window) {
  if (window.mode == Window::Mode::blocks) return str("factor ", window.stride);
  return str(window.mode == Window::Mode::transposed ? "transposed " : "", "kernel ", window.kernel,
             ", stride ", window.stride, ", padding ", window.padding, ", dilation ",
             window.dilation,
             window.output_padding == 0 ? "" : str(", output padding ", window.output_padding));
}

}  // namespace espalier::detail
