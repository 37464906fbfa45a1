// The backbone in 8 bits, by quantisation after training.
#pragma once

#include "backbone.hpp"

namespace second {

class Int8Backbone {
 public:
  /// Calibrates the activations' scales on `sample`.
  Int8Backbone(const Backbone& backbone, const es::SparseTensor& sample);

  es::Tensor operator()(const es::SparseTensor& voxels) const;

 private:
  struct Int8Layer {
    Layer layer;
    es::QParams input;
    es::QuantizedTensor weight;
  };

  /// It stays in float32, since metres and intensities would not share a scale well.
  Layer stem_;
  std::vector<Int8Layer> layers_;
};

}  // namespace second
