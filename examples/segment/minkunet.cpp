#include "minkunet.hpp"

namespace segment {
namespace {

constexpr int kLevels = 2;

// No convolution has a bias, since the norm after it would take that away.
nn::SparseConv3d conv(int in, int out, int kernel = 3, int stride = 1) {
  return {in, out, kernel, {.stride = stride, .bias = false}};
}

}  // namespace

Residual::Residual(int channels)
    : branch{conv(channels, channels), nn::BatchNorm(channels), nn::ReLU(),
             conv(channels, channels), nn::BatchNorm(channels)} {}

MinkUNet::MinkUNet(int in_channels, int channels, int classes)
    : stem{conv(in_channels, channels), nn::BatchNorm(channels), nn::ReLU()},
      classifier(channels, classes) {
  for (int level = 0; level < kLevels; ++level) {
    down.emplace_back(nn::Sequential{conv(channels, channels, 2, 2), nn::BatchNorm(channels),
                                     nn::ReLU(), Residual(channels)});
    up.emplace_back(nn::Sequential{nn::SparseInverseConv3d(channels, channels, 2, {.bias = false}),
                                   nn::BatchNorm(channels), nn::ReLU()});
    merge.emplace_back(
        nn::Sequential{conv(2 * channels, channels), nn::BatchNorm(channels), nn::ReLU()});
  }
}

Sparse MinkUNet::operator()(const Sparse& x) const {
  std::vector<Sparse> skips{stem(x)};
  for (const nn::Module& stage : down) skips.push_back(stage(skips.back()));
  Sparse h = skips.back();
  for (int level = kLevels - 1; level >= 0; --level) {
    h = merge[level](es::cat({up[level](h), skips[level]}, 1));
  }
  return classifier(h);
}

}  // namespace segment
