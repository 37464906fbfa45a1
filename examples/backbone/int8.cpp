#include "int8.hpp"

#include <span>

namespace second {

Int8Backbone::Int8Backbone(const Backbone& backbone, const es::SparseTensor& sample)
    : stem_(backbone.layers().front()) {
  es::SparseTensor x = stem_(sample, stem_.weight);
  for (const Layer& layer : std::span(backbone.layers()).subspan(1)) {
    layers_.push_back({layer, es::MinMaxObserver(es::quint8).observe(x).calculate_qparams(),
                       es::quantize(layer.weight, es::qint8, es::QScheme::per_channel_symmetric)});
    x = layer(x, layer.weight);
  }
}

es::Tensor Int8Backbone::operator()(const es::SparseTensor& voxels) const {
  es::Lazy<es::SparseTensor> x = stem_(voxels, stem_.weight);
  for (const auto& [layer, input, weight] : layers_) {
    // One kernel: the layer before, with its bias and its ReLU, stores only these bytes.
    const es::QuantizedSparseTensor bytes = es::quantize(x, input);
    x = layer(bytes, weight);
  }
  return birds_eye_view(x);
}

}  // namespace second
