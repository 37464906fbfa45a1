// Linear layers, norms and convolutions.
#include "autograd/tape/replay.hpp"
#include "coords/neighbors.hpp"
#include "coords/window.hpp"
#include "espalier/nn/conv.hpp"
#include "espalier/nn/linear.hpp"
#include "espalier/nn/norm.hpp"
#include "espalier/ops/arithmetic.hpp"
#include "espalier/ops/conv.hpp"
#include "espalier/ops/math.hpp"
#include "espalier/ops/reduce.hpp"
#include "espalier/ops/strided.hpp"
#include "espalier/ops/view.hpp"
#include "nn/batch_norm.hpp"
#include "nn/parts.hpp"
#include "ops/checks.hpp"
#include "ops/lowering.hpp"
#include "runtime/devices.hpp"

namespace espalier {

void detail::check_channels(const char* module, std::int64_t expected, const Type& x) {
  const std::int64_t channels = channels_of(module, x);
  if (channels != expected)
    fail(module, "it expects ", expected, " channels, input has ", channels);
}

namespace nn {
namespace {

using detail::divided;
using detail::positive;
using Sparse = Lazy<SparseTensor>;

Parameter new_weight(const Shape& shape) {
  Parameter weight(zeros(shape));
  init::fan_in_uniform(weight);
  return weight;
}

Parameter new_kernel(const char* module, std::int64_t in_channels, std::int64_t out_channels,
                     Int3 size, std::int64_t groups) {
  for (int axis = 0; axis < 3; ++axis) positive(module, "kernel_size", size[axis]);
  detail::check_kernel(module, size, 1);
  divided(module, "out_channels", out_channels, "groups", groups);
  return new_weight({out_channels, size.x, size.y, size.z,
                     divided(module, "in_channels", in_channels, "groups", groups)});
}

Parameter new_bias(const Parameter& weight, bool wanted) {
  if (!wanted) return {};
  Parameter bias(zeros({weight.shape()[0]}));
  const float bound = 1 / std::sqrt(float(weight.shape().slice(1).numel()));
  init::uniform(bias, -bound, bound);
  return bias;
}

Parameter per_channel(const char* module, std::int64_t channels, float value, bool wanted) {
  positive(module, "num_channels", channels);
  return wanted ? Parameter(full({channels}, value)) : Parameter();
}

float checked_eps(const char* module, float eps) {
  if (!(eps >= 0)) detail::fail(module, "eps must not be negative, but is ", eps);
  return eps;
}

Int3 checked_factor(const char* module, Int3 factor) {
  detail::Window::blocks(factor).check(module);
  return factor;
}

void check_window(const char* module, Int3 kernel, const ConvOptions& options) {
  detail::check_kernel(module, kernel, options.dilation);
  const detail::Window window{
      detail::Window::Mode::sliding, kernel,           options.stride,
      options.padding.value_or(0),   options.dilation, options.output_padding};
  window.check(module);
}

}  // namespace

Linear::Linear(std::int64_t in_features, std::int64_t out_features, LinearOptions options)
    : weight(new_weight({positive("Linear", "out_features", out_features),
                         positive("Linear", "in_features", in_features)})),
      bias(new_bias(weight, options.bias)) {}

MLP::MLP(std::int64_t in_features, std::int64_t hidden_features, std::int64_t out_features,
         const Activation& between)
    : first(in_features, hidden_features),
      activation(between),
      second(hidden_features, out_features) {}

void MLP::espalier_detail_collect(const detail::Collector& collector) const {
  (collector / "0")(first);
  (collector / "1")(activation);
  (collector / "2")(second);
}

LayerNorm::LayerNorm(std::int64_t num_channels, NormOptions options)
    : weight(per_channel("LayerNorm", num_channels, 1, options.affine)),
      bias(per_channel("LayerNorm", num_channels, 0, options.affine)),
      channels(num_channels),
      eps(checked_eps("LayerNorm", options.eps)) {}

RMSNorm::RMSNorm(std::int64_t num_channels, RMSNormOptions options)
    : weight(per_channel("RMSNorm", num_channels, 1, options.affine)),
      channels(num_channels),
      eps(checked_eps("RMSNorm", options.eps)) {}

GroupNorm::GroupNorm(std::int64_t groups, std::int64_t channels, NormOptions options)
    : weight(per_channel("GroupNorm", channels, 1, options.affine)),
      bias(per_channel("GroupNorm", channels, 0, options.affine)),
      num_groups(groups),
      num_channels(channels),
      eps(checked_eps("GroupNorm", options.eps)) {
  divided("GroupNorm", "num_channels", channels, "num_groups", groups);
}

BatchNorm::BatchNorm(std::int64_t num_channels, BatchNormOptions options)
    : weight(per_channel("BatchNorm", num_channels, 1, options.affine)),
      bias(per_channel("BatchNorm", num_channels, 0, options.affine)),
      running_mean(zeros({num_channels})),
      running_var(ones({num_channels})),
      num_batches_tracked(zeros({}, int64)),
      eps(checked_eps("BatchNorm", options.eps)),
      momentum(options.momentum) {
  if (!(momentum >= 0 && momentum <= 1)) {
    detail::fail("BatchNorm", "momentum must be from 0 to 1, but is ", momentum);
  }
}

Lazy<Tensor> BatchNorm::normalize(Lazy<Tensor> x) const {
  const std::int64_t channels = running_mean.numel(), rows = x.numel() / channels;
  detail::check_floating("BatchNorm", "the input", detail::type_of(x));
  Lazy<Tensor> centre = running_mean, variance = running_var;

  if (is_training() && rows > 1) {
    const Tensor batch = x;
    x = batch;
    const auto [batch_mean, batch_variance] = detail::batch_moments(batch);
    std::tie(centre, variance) = espalier::eval(batch_mean, batch_variance);
  }
  if (is_training() && rows > 1 && !detail::Replay::is_replaying()) {
    detail::runtime::refuse_capture(
        x.device(),
        "BatchNorm in training mode, whose running statistics a replay could not advance,");
    const auto blend = [&](const Buffer& running, const Lazy<Tensor>& latest, float correction) {
      return Lazy(cast((1 - momentum) * running + momentum * correction * latest.detach(),
                       running.dtype()));
    };
    const auto [next_mean, next_var, next_count] = espalier::eval(
        blend(running_mean, centre, 1), blend(running_var, variance, float(rows) / float(rows - 1)),
        num_batches_tracked + 1);
    running_mean.assign(next_mean);
    running_var.assign(next_var);
    num_batches_tracked.assign(next_count);
  }

  if (!weight.defined()) return detail::batch_normalized(x, centre, variance, {}, {}, eps);
  return detail::batch_normalized(x, centre, variance, weight, bias, eps);
}

SparseConv3d::SparseConv3d(std::int64_t in_channels, std::int64_t out_channels, Int3 kernel_size,
                           const ConvOptions& conv_options)
    : weight(
          new_kernel("SparseConv3d", in_channels, out_channels, kernel_size, conv_options.groups)),
      bias(new_bias(weight, conv_options.bias)),
      options(conv_options) {
  if (options.output_padding != 0)
    detail::fail("SparseConv3d", "output_padding is for SparseConvTranspose3d, but is ",
                 options.output_padding);
  check_window("SparseConv3d", kernel_size, options);
}

Sparse SparseConv3d::operator()(const Sparse& x) const {
  detail::check_channels("SparseConv3d", weight.shape()[-1] * options.groups, x);
  if (options.stride == 1 && !options.padding) return subm_conv(x, weight, bias, options.dilation);
  return conv(x, weight, bias, options.stride, options.padding.value_or(0), options.dilation);
}

SparseInverseConv3d::SparseInverseConv3d(std::int64_t in_channels, std::int64_t out_channels,
                                         Int3 kernel_size, InverseConvOptions options)
    : weight(new_kernel("SparseInverseConv3d", in_channels, out_channels, kernel_size,
                        options.groups)),
      bias(new_bias(weight, options.bias)),
      groups(options.groups) {}

Sparse SparseInverseConv3d::operator()(const Sparse& x) const {
  detail::check_channels("SparseInverseConv3d", weight.shape()[-1] * groups, x);
  return inverse_conv(x, weight, bias);
}

SparseConvTranspose3d::SparseConvTranspose3d(std::int64_t in_channels, std::int64_t out_channels,
                                             Int3 kernel_size, const ConvOptions& conv_options)
    : weight(new_kernel("SparseConvTranspose3d", in_channels, out_channels, kernel_size,
                        conv_options.groups)),
      bias(new_bias(weight, conv_options.bias)),
      options(conv_options) {
  check_window("SparseConvTranspose3d", kernel_size, options);
}

Sparse SparseConvTranspose3d::operator()(const Sparse& x) const {
  detail::check_channels("SparseConvTranspose3d", weight.shape()[-1] * options.groups, x);
  return conv_transpose(x, weight, bias, options.stride, options.padding.value_or(0),
                        options.dilation, options.output_padding);
}

SparseDownsample::SparseDownsample(Int3 by, Reduction op)
    : factor(checked_factor("SparseDownsample", by)), mode(op) {}

Sparse SparseDownsample::operator()(const Sparse& x) const { return downsample(x, factor, mode); }

SparseUpsample::SparseUpsample(Int3 by) : factor(checked_factor("SparseUpsample", by)) {}

Sparse SparseUpsample::operator()(const Sparse& x) const { return upsample(x, factor); }

Sparse SparseUpsample::operator()(const Sparse& x, const detail::Evaluated& mask) const {
  return upsample(x, factor, mask);
}

SparseSpatial2Channel::SparseSpatial2Channel(Int3 by)
    : factor(checked_factor("SparseSpatial2Channel", by)) {}

Sparse SparseSpatial2Channel::operator()(const Sparse& x) const {
  return spatial2channel(x, factor);
}

SparseChannel2Spatial::SparseChannel2Spatial(Int3 by)
    : factor(checked_factor("SparseChannel2Spatial", by)) {}

Sparse SparseChannel2Spatial::operator()(const Sparse& x) const {
  return channel2spatial(x, factor);
}

Sparse SparseChannel2Spatial::operator()(const Sparse& x, const detail::Evaluated& mask) const {
  return channel2spatial(x, factor, mask);
}

}  // namespace nn
}  // namespace espalier
