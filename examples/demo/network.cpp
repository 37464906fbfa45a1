#include "network.hpp"

namespace demo {

Network::Network(const Parameters& parameters, es::Device device) {
  const auto tensor = [&](const Floats& values, const es::Shape& shape) {
    return es::Tensor(values, shape).to(device);
  };
  const auto layer = [&](const Parameters::Layer& values, const es::Shape& shape) {
    return Layer{tensor(values.weight, shape), tensor(values.bias, {kChannels})};
  };

  stem_ = layer(parameters.stem, {kChannels, kInputs});
  for (const Parameters::Layer& block : parameters.blocks) {
    blocks_.push_back(layer(block, {kChannels, 3, 3, 3, kChannels}));
  }
  scale_ = tensor(parameters.scale, {1, kChannels});
  shift_ = tensor(parameters.shift, {1, kChannels});
  gate_ = tensor(parameters.gate, {1, kChannels});
}

// Assigning to a `Lazy` extends a tree and assigning to a `SparseTensor` runs it, so one op to a
// line gives both versions from one text.
template <class Value>
Value Network::forward(const es::SparseTensor& input) const {
  Value x = es::linear(input, stem_.weight, stem_.bias);
  x = es::sin(x);

  for (const Layer& block : blocks_) {
    Value h = es::subm_conv(x, block.weight, block.bias);
    h = es::layer_norm(h, kEps);
    h = es::silu(h);
    x = x + h;
  }

  Value h = es::layer_norm(x, kEps);
  h = h * (1.f + scale_);
  h = h + shift_;
  h = es::silu(h);
  h = gate_ * h;
  return x + h;
}

es::Lazy<es::SparseTensor> Network::fused(const es::SparseTensor& input) const {
  return forward<es::Lazy<es::SparseTensor>>(input);
}

es::SparseTensor Network::unfused(const es::SparseTensor& input) const {
  return forward<es::SparseTensor>(input);
}

}  // namespace demo
