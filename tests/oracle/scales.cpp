#include "oracle/scales.hpp"

#include <cmath>
#include <functional>
#include <map>
#include <utility>

namespace oracle {
namespace {

int volume(Triple sides) { return sides[0] * sides[1] * sides[2]; }

/// Where a coordinate leads along an axis at one offset of the kernel. A fraction is nowhere.
using Move = std::function<double(int axis, int coordinate, int offset)>;

/// From `x`, taken as the fine set, to the sorted voxels that it reaches. Taps count z fastest.
Step reach(const Sparse& x, Triple kernel, const std::optional<Triple>& grid, const Move& move) {
  std::map<Voxel, std::vector<Link>> reached;
  for (std::int64_t row = 0; row < x.rows(); ++row) {
    for (int tap = 0; tap < volume(kernel); ++tap) {
      const Triple offset{tap / kernel[2] / kernel[1], tap / kernel[2] % kernel[1],
                          tap % kernel[2]};
      Voxel target = x.voxels[row];
      bool exists = true;
      for (int axis = 0; axis < 3; ++axis) {
        const double place = move(axis, target[axis + 1], offset[axis]);
        target[axis + 1] = static_cast<int>(place);
        if (place != std::floor(place)) exists = false;
        if (grid && (place < 0 || place >= (*grid)[axis])) exists = false;
      }
      if (exists) reached[target].push_back({row, 0, tap});
    }
  }
  Step step{x, {{}, 0, x.items, grid}, {}, volume(kernel)};
  for (const auto& [voxel, links] : reached) {
    for (const Link& link : links) step.links.push_back({link.fine, step.coarse.rows(), link.tap});
    step.coarse.voxels.push_back(voxel);
  }
  return step;
}

std::optional<Triple> resized(std::optional<Triple> grid,
                              const std::function<int(int, int)>& side) {
  for (int axis = 0; grid && axis < 3; ++axis) (*grid)[axis] = side(axis, (*grid)[axis]);
  return grid;
}

Step reversed(Step step) {
  std::swap(step.fine, step.coarse);
  for (Link& link : step.links) std::swap(link.fine, link.coarse);
  return step;
}

/// What the dense op's result loses to the kernel's span, net of the padding.
int margin(const Window& window, int axis) {
  return (window.kernel[axis] - 1) * window.dilation[axis] - 2 * window.padding[axis];
}

}  // namespace

Step parents(const Sparse& x, Triple factor) {
  const auto grid =
      resized(x.grid, [&](int axis, int side) { return (side + factor[axis] - 1) / factor[axis]; });
  Step step = reach(x, factor, grid, [&](int axis, int coordinate, int offset) {
    return static_cast<double>(coordinate - offset) / factor[axis];
  });
  const auto [fx, fy, fz] = factor;
  for (Link& link : step.links) {
    link.tap = link.tap / fz / fy + fx * (link.tap / fz % fy + fy * (link.tap % fz));
  }
  return step;
}

Step children(const Sparse& x, Triple factor, const Array& mask) {
  const auto grid = resized(x.grid, [&](int axis, int side) { return side * factor[axis]; });
  Step step{{{}, 0, x.items, grid}, x, {}, volume(factor)};
  const auto [fx, fy, fz] = factor;
  for (const std::int64_t place : nonzero(mask)) {
    const auto child = static_cast<int>(place % step.taps);
    const auto [item, px, py, pz] = x.voxels.at(place / step.taps);
    step.links.push_back({step.fine.rows(), place / step.taps, child});
    step.fine.voxels.push_back(
        {item, px * fx + child % fx, py * fy + child / fx % fy, pz * fz + child / fx / fy});
  }
  return step;
}

Step strided(const Sparse& x, const Window& window) {
  const auto grid = resized(x.grid, [&](int axis, int side) {
    return (side - margin(window, axis) - 1) / window.stride[axis] + 1;
  });
  return reach(x, window.kernel, grid, [&](int axis, int coordinate, int offset) {
    return static_cast<double>(coordinate + window.padding[axis] - offset * window.dilation[axis]) /
           window.stride[axis];
  });
}

Step transposed(const Sparse& x, const Window& window) {
  const auto grid = resized(x.grid, [&](int axis, int side) {
    return (side - 1) * window.stride[axis] + margin(window, axis) + window.output_padding[axis] +
           1;
  });
  return reversed(reach(x, window.kernel, grid, [&](int axis, int coordinate, int offset) {
    return coordinate * window.stride[axis] - window.padding[axis] + offset * window.dilation[axis];
  }));
}

Sparse pool(const Step& step, const Array& x, Reduction op) {
  std::vector<Indices> groups(step.coarse.rows());
  for (const Link& link : step.links) groups[link.coarse].push_back(link.fine);
  return step.coarse.with(reduce_groups(x, groups, statistic(op)));
}

Sparse upsample(const Step& step, const Array& x) {
  return pool(reversed(step), x, Reduction::sum);
}

Sparse spatial2channel(const Step& step, const Array& x) {
  Indices sources(step.coarse.rows() * step.taps, -1);
  for (const Link& link : step.links) sources[link.coarse * step.taps + link.tap] = link.fine;
  return step.coarse.with(
      take(x, 0, sources).reshaped({step.coarse.rows(), step.taps * x.shape[1]}));
}

Sparse channel2spatial(const Step& step, const Array& x) {
  Indices sources(step.fine.rows());
  for (const Link& link : step.links) sources[link.fine] = link.coarse * step.taps + link.tap;
  return step.fine.with(x.reshaped({x.shape[0] * step.taps, x.shape[1] / step.taps}).take(sources));
}

Sparse convolve_down(const Step& step, const Array& x, const Array& weight) {
  const std::int64_t outputs = weight.shape[0], inputs = x.shape[1], per_group = weight.shape[4];
  Array y = Array::zeros({step.coarse.rows(), outputs});
  for (const Link& link : step.links) {
    for (std::int64_t out = 0; out < outputs; ++out) {
      const std::int64_t first = out / (outputs * per_group / inputs) * per_group;
      for (std::int64_t in = 0; in < per_group; ++in) {
        y.values[link.coarse * outputs + out] +=
            x.values[link.fine * inputs + first + in] *
            weight.values[(out * step.taps + link.tap) * per_group + in];
      }
    }
  }
  return step.coarse.with(y);
}

Sparse convolve_up(const Step& step, const Array& x, const Array& weight) {
  return convolve_down(reversed(step), x, weight);
}

}  // namespace oracle
