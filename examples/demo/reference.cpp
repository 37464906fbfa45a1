#include "reference.hpp"

#include <algorithm>
#include <cmath>
#include <cstddef>

namespace demo {
namespace {

using Row = std::array<float, kChannels>;
using Rows = std::vector<Row>;

float silu(float x) { return x / (1 + std::exp(-x)); }

Row layer_norm(Row row) {
  double mean = 0, variance = 0;
  for (const float value : row) mean += double{value} / kChannels;
  for (const float value : row) variance += (value - mean) * (value - mean) / kChannels;
  for (float& value : row) value = float((value - mean) / std::sqrt(variance + kEps));
  return row;
}

Rows stem(const Floats& input, const Parameters::Layer& layer) {
  Rows x(input.size() / kInputs);
  for (std::size_t row = 0; row < x.size(); ++row) {
    for (int out = 0; out < kChannels; ++out) {
      float sum = layer.bias[out];
      for (int in = 0; in < kInputs; ++in) {
        sum += layer.weight[out * kInputs + in] * input[row * kInputs + in];
      }
      x[row][out] = std::sin(sum);
    }
  }
  return x;
}

Rows block(const std::vector<Voxel>& voxels, const Rows& x, const Parameters::Layer& layer) {
  // Output channels go last, so that the innermost loop runs along memory.
  Rows weight(kTaps * kChannels);
  for (int out = 0; out < kChannels; ++out) {
    for (std::size_t k = 0; k < weight.size(); ++k) {
      weight[k][out] = layer.weight[out * weight.size() + k];
    }
  }

  Rows y = x;
  for (std::size_t row = 0; row < x.size(); ++row) {
    Row sum;
    std::ranges::copy(layer.bias, sum.begin());
    for (int tap = 0; tap < kTaps; ++tap) {
      const Cell at = voxels[row].cell;
      const Cell wanted{at[0] + tap / 9 - 1, at[1] + tap / 3 % 3 - 1, at[2] + tap % 3 - 1};
      const auto found = std::ranges::lower_bound(voxels, wanted, {}, &Voxel::cell);
      if (found == voxels.end() || found->cell != wanted) continue;

      const Row& neighbor = x[found - voxels.begin()];
      for (int in = 0; in < kChannels; ++in) {
        const Row& column = weight[tap * kChannels + in];
        for (int out = 0; out < kChannels; ++out) sum[out] += column[out] * neighbor[in];
      }
    }
    const Row h = layer_norm(sum);
    for (int c = 0; c < kChannels; ++c) y[row][c] += silu(h[c]);
  }
  return y;
}

}  // namespace

Floats plain_loops(const std::vector<Voxel>& voxels, const Floats& input,
                   const Parameters& parameters) {
  Rows x = stem(input, parameters.stem);
  for (const Parameters::Layer& layer : parameters.blocks) x = block(voxels, x, layer);

  Floats result;
  for (const Row& row : x) {
    const Row h = layer_norm(row);
    for (int c = 0; c < kChannels; ++c) {
      const float modulated = h[c] * (1 + parameters.scale[c]) + parameters.shift[c];
      result.push_back(row[c] + parameters.gate[c] * silu(modulated));
    }
  }
  return result;
}

double largest_error(const Floats& got, const Floats& want) {
  if (got.size() != want.size()) return HUGE_VAL;
  double largest = 0;
  for (std::size_t i = 0; i < got.size(); ++i) {
    const double error = std::abs(got[i] - want[i]) / (1 + std::abs(want[i]));
    if (std::isnan(error)) return HUGE_VAL;
    largest = std::max(largest, error);
  }
  return largest;
}

}  // namespace demo
