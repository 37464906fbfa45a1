// Rules that give a row more axes, or that read rows by an index or at points.
#include <array>
#include <cmath>

#include "espalier/espalier.hpp"
#include "oracle/attention.hpp"
#include "oracle/masked.hpp"
#include "oracle/scalars.hpp"
#include "oracle/scales.hpp"
#include "oracle/training.hpp"
#include "random/tree.hpp"
#include "support/scene.hpp"

namespace trees {
namespace {

using es::Reduction;
using oracle::Array;

std::int64_t any_divisor(Tree& tree, std::int64_t number) {
  std::int64_t divisor = 1 + tree.samples().below(number);
  while (number % divisor != 0) --divisor;
  return divisor;
}

/// The same elements, in rows of [parts, width / parts].
Branch in_parts(const Branch& x, std::int64_t parts) {
  const std::int64_t each = x.width() / parts;
  return {x.lazy.reshape({parts, each}), x.plain.reshaped({x.cloud->rows(), parts, each}), x.cloud};
}

/// Back to rows of one axis.
Branch flattened(const LazySparse& lazy, const Array& plain, const Cloud* cloud) {
  const std::int64_t width = oracle::product({plain.shape.begin() + 1, plain.shape.end()});
  return {lazy.reshape(width), plain.reshaped({cloud->rows(), width}), cloud};
}

Branch select_and_softmax(Tree& tree, const Branch& x) {
  const Branch parts = in_parts(x, any_divisor(tree, x.width()));
  const int axis = 1 + static_cast<int>(tree.samples().below(2));
  const std::int64_t place = tree.samples().below(parts.plain.shape[axis]);
  return flattened(es::softmax(es::select(parts.lazy, axis, place)),
                   softmax(take(parts.plain, axis, {place}), 3 - axis), x.cloud);
}

Branch transpose_parts(Tree& tree, const Branch& x) {
  const Branch parts = in_parts(x, any_divisor(tree, x.width()));
  return flattened(es::transpose(parts.lazy), permute(parts.plain, {0, 2, 1}), x.cloud);
}

Branch stack_and_log_softmax(Tree& tree, const Branch& x) {
  const Branch a = in_parts(x, 1), b = in_parts(tree.partner(x), 1);
  const LazySparse both = es::stack({es::squeeze(a.lazy, 1), es::tanh(es::squeeze(b.lazy, 1))}, 1);
  const Array shares = softmax(oracle::cat({a.plain, map(oracle::tanh, b.plain)}, 1), 1);
  return flattened(es::select(es::log_softmax(both, 1), 1, 0),
                   map([](double v) { return std::log(v); }, take(shares, 1, {0})), x.cloud);
}

/// Over any axis of the features, the rows included.
Branch axis_statistic(Tree& tree, const Branch& x) {
  const Branch parts = in_parts(x, any_divisor(tree, x.width()));
  const LazyDense feats = parts.lazy.feats();
  const int axis = static_cast<int>(tree.samples().below(3));
  const bool spread = tree.samples().below(4) == 0;
  const Reduction op =
      std::array{Reduction::sum, Reduction::mean, Reduction::min}.at(tree.samples().below(3));
  const LazyDense lazy =
      spread ? LazyDense(es::var(feats, axis, true)) : LazyDense(es::reduce(feats, op, axis, true));
  oracle::Sizes kept = parts.plain.shape;
  kept[axis] = 1;
  const Array plain =
      reduce(parts.plain, {axis}, spread ? oracle::variance() : oracle::statistic(op));
  return flattened(x.lazy.replace(feats * es::sigmoid(lazy / 4)),
                   parts.plain * map(oracle::sigmoid, plain.reshaped(kept) / 4), x.cloud);
}

/// A kernel with many index variables.
Branch long_cat(Tree& tree, const Branch& x) {
  const Branch& y = tree.partner(x);
  std::vector<LazySparse> lazy;
  std::vector<Array> plain;
  for (std::int64_t left = 3 + tree.samples().below(9); left > 0; --left) {
    const Branch& from = left % 2 == 0 ? x : y;
    const std::int64_t column = tree.samples().below(x.width());
    lazy.emplace_back(es::slice(from.lazy, 1, {column, column + 1}));
    plain.push_back(take(from.plain, 1, {column}));
  }
  return {es::cat(lazy, 1), oracle::cat(plain, 1), x.cloud};
}

Branch repeat_channels(Tree& tree, const Branch& x) {
  const std::int64_t width = std::min<std::int64_t>(x.width(), 5);
  const std::int64_t repeats = 2 + tree.samples().below(2);
  oracle::Indices channels;
  for (std::int64_t i = 0; i < width * repeats; ++i) channels.push_back(i / repeats);
  return {es::repeat_interleave(es::slice(x.lazy, 1, {0, width}), repeats, 1),
          take(x.plain, 1, channels), x.cloud};
}

Branch attention(Tree& tree, const Branch& x) {
  const std::int64_t heads = any_divisor(tree, x.width());
  const Branch q = in_parts(x, heads), v = in_parts(tree.partner(x), heads);
  const es::AttentionOptions options{.causal = tree.samples().below(2) == 0};
  const bool windowed = tree.samples().below(2) == 0, turned = q.width() % 2 == 0;
  const LazySparse keys = turned ? LazySparse(es::rope(es::tanh(v.lazy))) : es::tanh(v.lazy);
  const Array bounded = map(oracle::tanh, v.plain);
  const LazySparse queries = es::rms_norm(q.lazy, 0.125f);
  const oracle::Labels labels = windowed
                                    ? oracle::window_labels(x.cloud->voxels, {2, 2, 2}, {1, 1, 1})
                                    : oracle::item_labels(x.sparse().lengths());
  const LazySparse lazy =
      windowed ? LazySparse(es::window_attention(queries, keys, v.lazy, 2, 1, options))
               : LazySparse(es::attention(queries, keys, v.lazy, options));
  const Array plain = oracle::attention(oracle::rms_norm(q.plain, 0.125),
                                        turned ? oracle::rope(x.cloud->voxels, bounded) : bounded,
                                        v.plain, labels, labels, options.causal);
  return flattened(lazy + q.lazy, plain.reshaped(q.plain.shape) + q.plain, x.cloud);
}

Branch item_softmax(Tree& /*tree*/, const Branch& x) {
  return {x.lazy + es::item_softmax(x.lazy),
          x.plain + item_softmax(oracle::Masked(x.plain, 1), x.sparse().lengths()).values, x.cloud};
}

Branch grouped_conv(Tree& tree, const Branch& x) {
  const std::int64_t groups = any_divisor(tree, x.width());
  const auto weight =
      tree.samples().weight({groups * (groups > 8 ? 1 : 3), 1, 3, 2, x.width() / groups});
  return {es::subm_conv(x.lazy, weight.tensor),
          oracle::subm_conv(x.cloud->voxels, x.plain, weight.plain), x.cloud};
}

Branch generative_conv(Tree& tree, const Branch& x) {
  const auto weight = tree.samples().weight({tree.any_width(), 2, 1, 1, x.width()});
  const oracle::Step step = transposed(x.sparse(), {{2, 1, 1}, {1, 2, 1}});
  return tree.moved(es::conv_transpose(x.lazy, weight.tensor, {}, {1, 2, 1}),
                    convolve_up(step, x.plain, weight.plain));
}

Branch dense_product(Tree& tree, const Branch& x) {
  const auto weight = tree.samples().weight({tree.any_width(), x.width()});
  return {x.lazy.replace(es::matmul(x.lazy.feats(), es::transpose(weight.tensor))),
          oracle::linear(x.plain, weight.plain), x.cloud};
}

/// Into a few bins, and back to the rows. Some rows have no bin.
Branch scatter_and_gather(Tree& tree, const Branch& x) {
  constexpr std::int64_t kBins = 3;
  oracle::Indices bins(x.cloud->rows());
  std::vector<oracle::Indices> members(kBins);
  for (std::int64_t row = 0; row < std::ssize(bins); ++row) {
    bins[row] = tree.samples().below(kBins + 1) - 1;
    if (bins[row] >= 0) members[bins[row]].push_back(row);
  }
  const es::Tensor index = upload(oracle::listed(bins), es::int64);
  const LazyDense means = es::scatter_reduce(x.lazy.feats(), index, kBins, Reduction::mean);
  const Array plain = reduce_groups(x.plain, members, oracle::statistic(Reduction::mean));
  return {x.lazy.replace(x.lazy.feats() + es::index_select(means, index)),
          x.plain + take(plain, 0, bins), x.cloud};
}

Branch sort_and_reindex(Tree& /*tree*/, const Branch& x) {
  return {es::reindex(es::sin(es::sort_morton(x.lazy)), x.lazy.coordinate_set()),
          map([](double v) { return std::sin(v); }, x.plain), x.cloud};
}

/// At a point near each voxel.
Branch sample_points(Tree& tree, const Branch& x) {
  const Array offsets = tree.samples().array({x.cloud->rows(), 4}, 0, 1);
  const auto points =
      twin(oracle::coordinates(x.cloud->voxels) + offsets * Array::vector({0, 1, 1, 1}));
  return {x.lazy.replace(es::sample(x.lazy, points.tensor, es::Sampling::zeros)),
          trilinear(x.sparse(), points.plain), x.cloud};
}

Branch through_padding(Tree& /*tree*/, const Branch& x) {
  const auto [values, mask] = es::to_padded(x.lazy);
  return {x.lazy.replace(es::from_padded(es::cos(values), mask).feats()),
          map([](double v) { return std::cos(v); }, x.plain), x.cloud};
}

Branch elementwise_loss(Tree& tree, const Branch& x) {
  const Branch& y = tree.partner(x);
  const auto entropy = [](double logit, double target) {
    return oracle::binary_cross_entropy(logit, oracle::sigmoid(target));
  };
  return {x.lazy.replace(es::binary_cross_entropy_with_logits(
              x.lazy, es::sigmoid(y.lazy), {.reduction = es::LossReduction::none})),
          zip(entropy, x.plain, y.plain), x.cloud};
}

Branch mathematics(Tree& /*tree*/, const Branch& x) {
  const auto plain = [](double v) {
    return std::log1p(v * v) - std::exp(std::erf(v)) / std::sqrt(1 + v * v);
  };
  return {es::log1p(es::square(x.lazy)) - es::exp(es::erf(x.lazy)) * es::rsqrt(1 + x.lazy * x.lazy),
          map(plain, x.plain), x.cloud};
}

/// The mask is read from a statement of its own, which has the same key.
Branch dropout(Tree& tree, const Branch& x) {
  const std::uint64_t seed = tree.samples().below(1000);
  es::Generator first(seed), second(seed);
  const es::Tensor mask = es::dropout(upload(Array::zeros(x.plain.shape) + 1), 0.25f, true, first);
  return {es::dropout(x.lazy, 0.25f, true, second), x.plain * download(mask), x.cloud};
}

}  // namespace

const std::vector<Rule>& axis_rules() {
  static const std::vector<Rule> all{
      {"select_and_softmax", select_and_softmax},
      {"transpose_parts", transpose_parts},
      {"stack_and_log_softmax", stack_and_log_softmax},
      {"axis_statistic", axis_statistic},
      {"long_cat", long_cat},
      {"repeat_channels", repeat_channels},
      {"attention", attention},
      {"item_softmax", item_softmax},
      {"grouped_conv", grouped_conv},
      {"generative_conv", generative_conv},
      {"dense_product", dense_product},
      {"scatter_and_gather", scatter_and_gather},
      {"sort_and_reindex", sort_and_reindex},
      {"sample_points", sample_points},
      {"through_padding", through_padding},
      {"elementwise_loss", elementwise_loss},
      {"mathematics", mathematics},
      {"dropout", dropout},
  };
  return all;
}

}  // namespace trees
