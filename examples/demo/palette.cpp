#include "palette.hpp"

#include <cmath>
#include <cstddef>
#include <numeric>

namespace demo {
namespace {

using ChannelVector = std::array<double, kChannels>;

double inner(const ChannelVector& a, const ChannelVector& b) {
  return std::inner_product(a.begin(), a.end(), b.begin(), 0.);
}

std::vector<ChannelVector> centred(const Floats& features) {
  std::vector<ChannelVector> rows(features.size() / kChannels);
  ChannelVector mean{};
  for (std::size_t i = 0; i < features.size(); ++i) {
    mean[i % kChannels] += features[i] / double(rows.size());
  }
  for (std::size_t i = 0; i < features.size(); ++i) {
    rows[i / kChannels][i % kChannels] = features[i] - mean[i % kChannels];
  }
  return rows;
}

/// By power iteration. Each axis is scaled so that the rows have unit variance along it.
std::array<ChannelVector, 3> principal_axes(const std::vector<ChannelVector>& rows) {
  std::array<ChannelVector, kChannels> covariance{};
  for (const ChannelVector& row : rows) {
    for (int i = 0; i < kChannels; ++i) {
      const double share = row[i] / double(rows.size());
      for (int j = 0; j < kChannels; ++j) covariance[i][j] += share * row[j];
    }
  }

  // Keeps a direction without variance from dividing by zero.
  constexpr double kTiny = 1e-12;
  std::array<ChannelVector, 3> axes{};
  for (ChannelVector& axis : axes) {
    axis.fill(1);
    double variance = 0;
    for (int step = 0; step < 200; ++step) {
      ChannelVector next;
      for (int i = 0; i < kChannels; ++i) next[i] = inner(covariance[i], axis);
      variance = std::sqrt(inner(next, next)) + kTiny;
      for (int i = 0; i < kChannels; ++i) axis[i] = next[i] / variance;
    }
    for (int i = 0; i < kChannels; ++i) {
      for (int j = 0; j < kChannels; ++j) covariance[i][j] -= variance * axis[i] * axis[j];
    }
    for (double& value : axis) value /= std::sqrt(variance);
  }
  return axes;
}

}  // namespace

std::vector<Vec3> colors_of(const Floats& features) {
  const std::vector<ChannelVector> rows = centred(features);
  const std::array<ChannelVector, 3> axes = principal_axes(rows);

  std::vector<Vec3> colors;
  colors.reserve(rows.size());
  for (const ChannelVector& row : rows) {
    const auto level = [&](const ChannelVector& axis) {
      return std::pow(0.64 + 0.36 * std::tanh(0.8 * inner(row, axis)), 2.2);
    };
    colors.push_back({level(axes[0]), level(axes[2]), level(axes[1])});
  }
  return colors;
}

}  // namespace demo
