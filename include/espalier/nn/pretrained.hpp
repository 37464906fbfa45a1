// Loading models from a folder in Hugging Face's layout, without Python.
#pragma once

#include <optional>
#include <string>

#include "espalier/io/model_config.hpp"
#include "espalier/nn/module_base.hpp"

namespace espalier::nn {

/// Constructs a `Model` from the folder's config.json, loads its weights, and puts it in evaluation
/// mode. Without a `dtype`, each weight is cast to the dtype that the constructor gave it.
template <class Model>
Model from_pretrained(const std::string& folder, Device device = {},
                      std::optional<DType> dtype = {}) {
  Model model(ModelConfig::read(folder + "/config.json"));
  if (dtype) model.to(*dtype);
  model.to(device).eval().load(folder);
  return model;
}

}  // namespace espalier::nn
