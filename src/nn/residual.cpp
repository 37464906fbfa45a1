#include "espalier/nn/residual.hpp"

#include "coords/coord_set.hpp"
#include "espalier/ops/arithmetic.hpp"
#include "espalier/ops/compare.hpp"
#include "espalier/ops/reduce.hpp"
#include "espalier/ops/view.hpp"
#include "nn/parts.hpp"

namespace espalier::nn {
namespace {

using detail::divided;
using detail::kBlockEps;
using Sparse = Lazy<SparseTensor>;

constexpr const char* kBlock = "SparseResBlock3d";
constexpr int kFactor = 2, kChildren = 8;

bool goes_up(Resample how) { return how == Resample::upsample || how == Resample::channel2spatial; }

/// Whether the resampling moves data between child voxels and channels, like a pixel shuffle.
bool shuffles(Resample how) {
  return how == Resample::spatial2channel || how == Resample::channel2spatial;
}

/// Returns the output channels of `conv1`, chosen so that resampling leaves `out_channels`.
std::int64_t inner_channels(std::int64_t channels, std::int64_t out_channels, Resample how) {
  if (how == Resample::spatial2channel) {
    divided(kBlock, "8 × channels", kChildren * channels, "out_channels", out_channels);
    return divided(kBlock, "out_channels", out_channels, "the children", kChildren);
  }
  if (how == Resample::channel2spatial) {
    divided(kBlock, "out_channels", out_channels, "channels / 8",
            divided(kBlock, "channels", channels, "the children", kChildren));
    return out_channels * kChildren;
  }
  return out_channels;
}

bool has_way_up(const Sparse& x) {
  const detail::CoordSet::Parent& parent = detail::type_of(x).coord_set->parent();
  return parent.finer && parent.window.stride == kFactor;
}

}  // namespace

SparseConvNeXtBlock3d::SparseConvNeXtBlock3d(std::int64_t channels, double mlp_ratio)
    : norm(channels, {.eps = kBlockEps}),
      conv(channels, channels, 3),
      mlp(channels, detail::hidden_width("SparseConvNeXtBlock3d", channels, mlp_ratio), channels) {
  init::zeros(mlp.second.weight);
  init::zeros(mlp.second.bias);
}

Sparse SparseConvNeXtBlock3d::operator()(const Sparse& x) const { return mlp(norm(conv(x))) + x; }

SparseResBlock3d::SparseResBlock3d(std::int64_t channels, std::int64_t out_channels, Resample how,
                                   ResBlockOptions options)
    : norm1(channels, {.eps = kBlockEps}),
      norm2(out_channels, {.eps = kBlockEps, .affine = false}),
      conv1(channels, inner_channels(channels, out_channels, how), 3),
      conv2(out_channels, out_channels, 3),
      resample(how) {
  init::zeros(conv2.weight);
  init::zeros(conv2.bias);
  if (!shuffles(how) && channels != out_channels) skip_connection.emplace(channels, out_channels);
  if (goes_up(how) && options.pred_subdiv) to_subdiv.emplace(channels, kChildren);
}

Sparse SparseResBlock3d::operator()(const Sparse& x) const {
  return goes_up(resample) && !has_way_up(x) ? subdivide(x).fine : forward(x, {});
}

Subdivided SparseResBlock3d::subdivide(Sparse x, const SparseTensor& guide) const {
  if (!goes_up(resample)) detail::fail(kBlock, "only a block that goes up can subdivide");
  SparseTensor logits;
  if (to_subdiv) std::tie(x, logits) = espalier::eval(x, (*to_subdiv)(x));

  if (guide.defined()) return {forward(x, guide > 0), logits};
  if (has_way_up(x)) return {forward(x, {}), logits};
  if (to_subdiv) return {forward(x, logits > 0), logits};
  detail::fail(kBlock, "it needs a guide: it predicts no subdivision, and these voxels did not ",
               "come from a finer set by a factor of 2");
}

Sparse SparseResBlock3d::forward(const Sparse& x, const SparseTensor& mask) const {
  Sparse h = silu(norm1(x));
  h = shuffles(resample) ? rescale(conv1(h), mask) : conv1(rescale(h, mask));
  h = conv2(silu(norm2(h)));
  // Both branches got their rows from the same mask, so `replace` avoids comparing coordinates.
  return h + h.replace(skip(rescale(x, mask)).feats());
}

Sparse SparseResBlock3d::rescale(const Sparse& x, const SparseTensor& mask) const {
  switch (resample) {
    case Resample::downsample: return downsample(x, kFactor);
    case Resample::spatial2channel: return spatial2channel(x, kFactor);
    case Resample::upsample:
      return mask.defined() ? upsample(x, kFactor, mask) : upsample(x, kFactor);
    case Resample::channel2spatial:
      return mask.defined() ? channel2spatial(x, kFactor, mask) : channel2spatial(x, kFactor);
    default: return x;
  }
}

// In a block that shuffles channels, the skip connection has no weights: it averages groups of
// adjacent channels, or repeats each channel.
Sparse SparseResBlock3d::skip(const Sparse& x) const {
  const std::int64_t from = x.feats().shape()[1], to = norm2.channels;
  if (resample == Resample::spatial2channel) {
    return x.replace(mean(reshape(x, {to, from / to}).feats(), -1));
  }
  if (resample == Resample::channel2spatial) return repeat_interleave(x, to / from, 1);
  return skip_connection ? (*skip_connection)(x) : x;
}

}  // namespace espalier::nn
