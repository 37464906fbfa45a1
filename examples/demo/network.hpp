// The network, in Espalier.
#pragma once

#include <espalier/espalier.hpp>
#include <vector>

#include "parameters.hpp"

namespace demo {

namespace es = espalier;

/// A linear stem, residual convolution blocks, and a modulated norm.
class Network {
 public:
  Network(const Parameters& parameters, es::Device device);

  /// The whole network as one expression. Nothing runs until it is assigned to a tensor.
  es::Lazy<es::SparseTensor> fused(const es::SparseTensor& input) const;

  /// The same ops, each run at once and stored, as an eager framework would.
  es::SparseTensor unfused(const es::SparseTensor& input) const;

 private:
  template <class Value>
  Value forward(const es::SparseTensor& input) const;

  struct Layer {
    es::Tensor weight, bias;
  };

  Layer stem_;
  std::vector<Layer> blocks_;
  es::Tensor scale_, shift_, gate_;
};

}  // namespace demo
