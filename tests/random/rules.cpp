// The ops that random trees draw from.
#include <cmath>

#include "espalier/espalier.hpp"
#include "oracle/scalars.hpp"
#include "random/tree.hpp"

namespace trees {
namespace {

Branch activation(Tree& tree, const Branch& x) {
  switch (tree.samples().below(5)) {
    case 0: return {es::relu(x.lazy), map(oracle::relu, x.plain), x.cloud};
    case 1: return {es::silu(x.lazy), map(oracle::silu, x.plain), x.cloud};
    case 2: return {es::gelu(x.lazy), map(oracle::gelu, x.plain), x.cloud};
    case 3: return {es::tanh(x.lazy), map(oracle::tanh, x.plain), x.cloud};
    default: return {es::softplus(x.lazy), map(oracle::softplus, x.plain), x.cloud};
  }
}

Branch combination(Tree& tree, const Branch& x) {
  const Branch& y = tree.partner(x);
  switch (tree.samples().below(4)) {
    case 0: return {x.lazy + y.lazy, x.plain + y.plain, x.cloud};
    case 1: return {x.lazy * es::sigmoid(y.lazy), x.plain * map(oracle::sigmoid, y.plain), x.cloud};
    case 2: return {x.lazy / (1 + y.lazy * y.lazy), x.plain / (1 + y.plain * y.plain), x.cloud};
    default: return {es::maximum(x.lazy, y.lazy), zip(oracle::maximum, x.plain, y.plain), x.cloud};
  }
}

Branch with_number(Tree& tree, const Branch& x) {
  const auto number = static_cast<float>(tree.samples().between(-1, 1));
  return {number - x.lazy, number - x.plain, x.cloud};
}

Branch per_channel(Tree& tree, const Branch& x) {
  const auto shift = tree.samples().dense({x.width()});
  return {x.lazy + shift.tensor, x.plain + shift.plain, x.cloud};
}

Branch per_item(Tree& tree, const Branch& x) {
  const std::int64_t width = tree.samples().below(2) == 0 ? 1 : x.width();
  const auto scale = tree.samples().dense({x.lazy.items(), width});
  return {x.lazy * (1 + scale.tensor / 2), x.plain * x.cloud->spread(1 + scale.plain / 2), x.cloud};
}

Branch choice_per_row(Tree& tree, const Branch& x) {
  const Branch& y = tree.partner(x);
  const auto score = tree.samples().dense({x.cloud->rows(), 1});
  return {es::where(es::per_row(score.tensor > 0), x.lazy, -y.lazy),
          where(score.plain > 0, x.plain, 0 - y.plain), x.cloud};
}

Branch layer_norm(Tree& /*tree*/, const Branch& x) {
  // A small epsilon would magnify the rounding in a row that happens to be nearly constant.
  return {es::layer_norm(x.lazy, 0.125f), oracle::layer_norm(x.plain, 0.125), x.cloud};
}

Branch linear(Tree& tree, const Branch& x) {
  const std::int64_t width = tree.samples().below(2) == 0 ? tree.any_width() : x.width();
  const auto weight = tree.samples().weight({width, x.width()});
  const auto bias = tree.samples().dense({width});
  return {es::linear(x.lazy, weight.tensor, bias.tensor),
          oracle::linear(x.plain, weight.plain) + bias.plain, x.cloud};
}

Branch subm_conv(Tree& tree, const Branch& x) {
  const std::int64_t width = tree.samples().below(3) == 0 ? tree.any_width() : x.width();
  const int dilation = 1 + static_cast<int>(tree.samples().below(2));
  const auto weight = tree.samples().weight({width, 3, 3, 3, x.width()});
  return {es::subm_conv(x.lazy, weight.tensor, {}, dilation),
          oracle::subm_conv(x.cloud->voxels, x.plain, weight.plain, {dilation, dilation, dilation}),
          x.cloud};
}

}  // namespace

const std::vector<Rule>& rules() {
  // A rule that is listed twice is drawn twice as often.
  static const std::vector<Rule> all{
      {"activation", activation},   {"activation", activation},
      {"combination", combination}, {"combination", combination},
      {"combination", combination}, {"with_number", with_number},
      {"per_channel", per_channel}, {"per_item", per_item},
      {"layer_norm", layer_norm},   {"choice_per_row", choice_per_row},
      {"linear", linear},           {"subm_conv", subm_conv},
  };
  return all;
}

}  // namespace trees
