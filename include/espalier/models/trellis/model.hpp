// The types and helpers that TRELLIS.2's models share.
#pragma once

#include <span>
#include <string>

#include "espalier/espalier.hpp"
#include "espalier/nn.hpp"

namespace espalier::models::trellis {

/// `Config`, `Sparse` and `Dense` are short names for the types that the models take.
using Config = ModelConfig;
using Sparse = Lazy<SparseTensor>;
using Dense = Lazy<Tensor>;

/// Calls `visit(weight, bias)` for each layer whose weight has two axes or more. It relies on a
/// layer's bias following its weight in `parameters`.
template <class Visit>
void for_each_product(const nn::Named<nn::Parameter>& parameters, const Visit& visit) {
  for (std::size_t i = 0; i < parameters.size(); ++i) {
    const auto& [name, weight] = parameters[i];
    if (!name.ends_with("weight") || weight.ndim() < 2) continue;
    const bool has_bias = i + 1 < parameters.size() && parameters[i + 1].first.ends_with("bias");
    visit(weight, has_bias ? parameters[i + 1].second : nn::Parameter());
  }
}

/// Gives each linear layer a zero bias, and the weight that `initialize` draws.
template <class Initialize>
void initialize_linears(const nn::Named<nn::Parameter>& parameters, const Initialize& initialize) {
  for_each_product(parameters, [&](const nn::Parameter& weight, const nn::Parameter& bias) {
    if (weight.ndim() != 2) return;
    initialize(weight);
    if (bias.defined()) nn::init::zeros(bias);
  });
}

/// Returns the dtype of the blocks' linear layers and convolutions. It is read from the weights, so
/// it is right however they were converted.
template <class Block>
DType dtype_of(const nn::ModuleListOf<Block>& blocks) {
  DType dtype = float32;
  if (blocks.empty()) return dtype;
  for_each_product(blocks.front().named_parameters(),
                   [&](const nn::Parameter& weight, const auto&) { dtype = weight.dtype(); });
  return dtype;
}

/// Converts the linear layers and convolutions. Norms and offsets keep their precision.
inline void convert_products(const nn::Named<nn::Parameter>& parameters, DType dtype) {
  for_each_product(parameters, [&](const nn::Parameter& weight, const nn::Parameter& bias) {
    weight.convert({dtype, weight.device()});
    if (bias.defined()) bias.convert({dtype, bias.device()});
  });
}

/// Returns the arguments in a configuration of the form `{"name", "args"}`. Its name must be one of
/// `names`.
Config args_in(const Config& config, std::span<const char* const> names);

/// The model that PATH.json describes, with the weights of PATH.safetensors, in evaluation mode.
template <class Model>
Model from_pretrained(const std::string& path, Device device = {}) {
  Model model(args_in(Config::read(path + ".json"), Model::kNames));
  // Map the file instead of copying it, so that each weight is resident only until it is packed.
  model.to(device).eval().load_state_dict(map_safetensors(path + ".safetensors").tensors);
  return model;
}

}  // namespace espalier::models::trellis
