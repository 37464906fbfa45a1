// Rules that move elements or reduce rows. None lets a branch grow large, or lose its last item.
#include "espalier/espalier.hpp"
#include "oracle/scalars.hpp"
#include "oracle/scales.hpp"
#include "random/tree.hpp"
#include "support/scene.hpp"

namespace trees {
namespace {

using es::Reduction;

constexpr std::int64_t kManyRows = 300, kManyChannels = 40;

Reduction any_reduction(Tree& tree) {
  return tree.samples().below(2) == 0 ? Reduction::mean : Reduction::max;
}

oracle::Triple any_factor(Tree& tree) {
  return tree.samples().below(2) == 0 ? oracle::Triple{2, 2, 2} : oracle::Triple{1, 3, 2};
}

Branch channel_slice(Tree& tree, const Branch& x) {
  const std::int64_t start = tree.samples().below(x.width() / 2 + 1);
  const std::int64_t step = 1 + tree.samples().below(2);
  return {es::slice(x.lazy, 1, {start, {}, step}),
          take(x.plain, 1, oracle::steps(start, x.width(), step)), x.cloud};
}

Branch channel_cat(Tree& tree, const Branch& x) {
  if (x.width() > kManyChannels) return channel_slice(tree, x);
  const Branch& y = tree.partner(x);
  return {es::cat({x.lazy, y.lazy}, 1), oracle::cat({x.plain, y.plain}, 1), x.cloud};
}

Branch prune(Tree& tree, const Branch& x) {
  const auto keep = random_mask(tree.samples(), {x.cloud->rows()});
  return tree.moved(es::prune(x.lazy, keep.tensor), x.sparse().take(nonzero(keep.plain)));
}

Branch pick_items(Tree& tree, const Branch& x) {
  if (x.cloud->rows() > kManyRows) return prune(tree, x);
  const oracle::Indices items{tree.samples().below(x.lazy.items()), 0};
  return tree.moved(x.lazy[items], oracle::pick_items(x.sparse(), items));
}

Branch append_items(Tree& tree, const Branch& x) {
  if (x.cloud->rows() > kManyRows) return prune(tree, x);
  const Branch& y = tree.partner(x);
  return tree.moved(es::cat({x.lazy, y.lazy}), oracle::append_items(x.sparse(), y.sparse()));
}

Branch softmax(Tree& /*tree*/, const Branch& x) {
  return {es::softmax(x.lazy), oracle::softmax(x.plain, 1), x.cloud};
}

Branch rms_norm(Tree& /*tree*/, const Branch& x) {
  return {es::rms_norm(x.lazy, 0.125f), oracle::rms_norm(x.plain, 0.125), x.cloud};
}

Branch group_norm(Tree& /*tree*/, const Branch& x) {
  const std::int64_t groups = x.width() % 4 == 0 ? 4 : 1;
  return {es::group_norm(x.lazy, groups, {}, {}, 0.125f),
          oracle::group_norm(x.plain, x.sparse().lengths(), groups, 0.125), x.cloud};
}

Branch global_pool(Tree& tree, const Branch& x) {
  const Reduction op = any_reduction(tree);
  const oracle::Array pooled =
      reduce_groups(x.plain, oracle::items_of(x.sparse().lengths()), oracle::statistic(op));
  return {x.lazy * es::sigmoid(es::global_pool(x.lazy, op)),
          x.plain * x.cloud->spread(map(oracle::sigmoid, pooled)), x.cloud};
}

Branch downsample(Tree& tree, const Branch& x) {
  const oracle::Triple factor = any_factor(tree);
  const Reduction op = any_reduction(tree);
  return tree.moved(es::downsample(x.lazy, int3(factor), op),
                    pool(parents(x.sparse(), factor), x.plain, op));
}

Branch down_and_up(Tree& tree, const Branch& x) {
  const oracle::Triple factor = any_factor(tree);
  const oracle::Step step = parents(x.sparse(), factor);
  const oracle::Array coarse = map(oracle::tanh, pool(step, x.plain, Reduction::mean).feats);
  return {es::upsample(es::tanh(es::downsample(x.lazy, int3(factor))), int3(factor)),
          upsample(step, coarse).feats, x.cloud};
}

Branch through_channels(Tree& /*tree*/, const Branch& x) {
  const oracle::Step step = parents(x.sparse(), {1, 2, 1});
  const LazySparse packed = es::rms_norm(es::spatial2channel(x.lazy, {1, 2, 1}), 0.125f);
  const oracle::Array plain = oracle::rms_norm(spatial2channel(step, x.plain).feats, 0.125);
  return {es::channel2spatial(packed, {1, 2, 1}), channel2spatial(step, plain).feats, x.cloud};
}

Branch subdivide(Tree& tree, const Branch& x) {
  if (x.cloud->rows() > kManyRows) return prune(tree, x);
  const auto mask = random_mask(tree.samples(), {x.cloud->rows(), 4});
  return tree.moved(es::upsample(x.lazy, {2, 1, 2}, mask.tensor),
                    upsample(children(x.sparse(), {2, 1, 2}, mask.plain), x.plain));
}

Branch strided_conv(Tree& tree, const Branch& x) {
  const auto weight = tree.samples().weight({tree.any_width(), 2, 2, 2, x.width()});
  const oracle::Step step = strided(x.sparse(), {{2, 2, 2}, {2, 2, 2}, {1, 0, 1}});
  return tree.moved(es::conv(x.lazy, weight.tensor, {}, 2, {1, 0, 1}),
                    convolve_down(step, x.plain, weight.plain));
}

Branch pool_and_invert(Tree& tree, const Branch& x) {
  const auto weight = tree.samples().weight({x.width(), 3, 1, 2, x.width()});
  const oracle::Step step = strided(x.sparse(), {{3, 1, 2}, {2, 1, 2}, {1, 0, 0}});
  return {es::inverse_conv(es::max_pool(x.lazy, {3, 1, 2}, {2, 1, 2}, {1, 0, 0}), weight.tensor),
          convolve_up(step, pool(step, x.plain, Reduction::max).feats, weight.plain).feats,
          x.cloud};
}

}  // namespace

const std::vector<Rule>& layout_rules() {
  static const std::vector<Rule> all{
      {"channel_slice", channel_slice},
      {"channel_cat", channel_cat},
      {"prune", prune},
      {"pick_items", pick_items},
      {"append_items", append_items},
      {"softmax", softmax},
      {"rms_norm", rms_norm},
      {"group_norm", group_norm},
      {"global_pool", global_pool},
      {"downsample", downsample},
      {"down_and_up", down_and_up},
      {"through_channels", through_channels},
      {"subdivide", subdivide},
      {"strided_conv", strided_conv},
      {"pool_and_invert", pool_and_invert},
  };
  return all;
}

}  // namespace trees
