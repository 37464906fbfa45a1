#include "backbone.hpp"

#include <string>

namespace second {

es::Lazy<es::SparseTensor> Layer::operator()(const es::Lazy<es::SparseTensor>& x,
                                             const es::Lazy<es::Tensor>& its_weight) const {
  if (block.stride == 1) return es::relu(es::subm_conv(x, its_weight, bias));
  return es::relu(es::conv(x, its_weight, bias, block.stride, block.padding));
}

es::Tensor birds_eye_view(const es::SparseTensor& x) {
  const es::Int3 grid = x.spatial_shape();
  const auto volume = es::permute(es::to_dense(x), {0, 4, 3, 2, 1});
  return es::reshape(volume, {x.items(), -1, grid.y, grid.x});
}

Backbone::Backbone(const es::Safetensors& checkpoint) {
  for (const Block& block : kBlocks) {
    const auto norm = [&](const char* part) {
      return checkpoint.at(block.norm + std::string(part));
    };
    const es::Int3 k = block.kernel;
    const es::Tensor weight = es::import_weight(
        checkpoint.at(block.conv + std::string(".weight")), es::WeightLayout::spconv2,
        {.axes = es::AxisOrder::zyx, .kernel = {k.z, k.y, k.x}});

    // At inference a batch norm scales and shifts each channel, which the convolution can do.
    const es::Tensor scale = norm(".weight") * es::rsqrt(norm(".running_var") + 1e-3f);
    layers_.push_back({block, weight * es::reshape(scale, {-1, 1, 1, 1, 1}),
                       norm(".bias") - norm(".running_mean") * scale});
  }
}

es::Tensor Backbone::operator()(es::SparseTensor x) const {
  // Each statement is one kernel. Layers on the same voxels share a map without being told to.
  for (const Layer& layer : layers_) x = layer(x, layer.weight);
  return birds_eye_view(x);
}

}  // namespace second
