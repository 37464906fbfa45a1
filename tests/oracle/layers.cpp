#include "oracle/layers.hpp"

#include <cmath>
#include <map>
#include <numeric>
#include <span>

namespace oracle {
namespace {

std::int64_t row_count(const Array& x) { return product({x.shape.begin(), x.shape.end() - 1}); }

/// Run `index` along the last axis.
std::span<const double> row_of(const Array& x, std::int64_t index) {
  return std::span(x.values).subspan(index * x.shape.back(), x.shape.back());
}

double dot(std::span<const double> a, std::span<const double> b) {
  return std::inner_product(a.begin(), a.end(), b.begin(), 0.0);
}

}  // namespace

Array layer_norm(const Array& x, double eps) {
  const auto width = static_cast<double>(x.shape.back());
  std::vector<double> values;
  for (std::int64_t index = 0; index < row_count(x); ++index) {
    const std::span<const double> row = row_of(x, index);
    const double mean = std::accumulate(row.begin(), row.end(), 0.0) / width;
    double variance = 0;
    for (const double value : row) variance += (value - mean) * (value - mean) / width;
    for (const double value : row) values.push_back((value - mean) / std::sqrt(variance + eps));
  }
  return {x.shape, values};
}

Array linear(const Array& x, const Array& weight) {
  std::vector<double> values;
  for (std::int64_t row = 0; row < row_count(x); ++row) {
    for (std::int64_t out = 0; out < weight.shape[0]; ++out) {
      values.push_back(dot(row_of(x, row), row_of(weight, out)));
    }
  }
  Sizes shape = x.shape;
  shape.back() = weight.shape[0];
  return {shape, values};
}

std::vector<std::vector<std::int64_t>> neighbors(const Voxels& voxels, Triple kernel,
                                                 Triple dilation) {
  std::map<Voxel, std::int64_t> rows;
  for (const Voxel& voxel : voxels) rows.emplace(voxel, rows.size());

  std::vector<std::vector<std::int64_t>> sources;
  for (int tap = 0; tap < kernel[0] * kernel[1] * kernel[2]; ++tap) {
    const Triple step{tap / kernel[2] / kernel[1], tap / kernel[2] % kernel[1], tap % kernel[2]};
    std::vector<std::int64_t>& column = sources.emplace_back();
    for (Voxel voxel : voxels) {
      for (int axis = 0; axis < 3; ++axis) {
        voxel[axis + 1] += (step[axis] - kernel[axis] / 2) * dilation[axis];
      }
      const auto found = rows.find(voxel);
      column.push_back(found == rows.end() ? -1 : found->second);
    }
  }
  return sources;
}

Array subm_conv(const Voxels& voxels, const Array& x, const Array& weight, Triple dilation) {
  const auto side = [&](int axis) { return static_cast<int>(weight.shape[axis + 1]); };
  const auto sources = neighbors(voxels, {side(0), side(1), side(2)}, dilation);
  const std::int64_t rows = std::ssize(voxels), taps = std::ssize(sources);
  const std::int64_t outputs = weight.shape[0], group_in = weight.shape.back();
  const std::int64_t groups = group_in > 0 ? x.shape.back() / group_in : 1;

  Array y = Array::zeros({rows, outputs});
  for (std::int64_t row = 0; row < rows; ++row) {
    for (std::int64_t tap = 0; tap < taps; ++tap) {
      if (sources[tap][row] < 0) continue;
      for (std::int64_t out = 0; out < outputs; ++out) {
        const std::int64_t group = out / (outputs / groups);
        const auto inputs = row_of(x, sources[tap][row]).subspan(group * group_in, group_in);
        y.values[row * outputs + out] += dot(inputs, row_of(weight, out * taps + tap));
      }
    }
  }
  return y;
}

}  // namespace oracle
