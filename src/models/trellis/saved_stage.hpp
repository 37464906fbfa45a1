// A stage's result in a file, so that a run that was killed can go on from it.
//
// The file records a hash of all that the result depends on. It is used only if the hash is the
// same, so a folder may hold files from runs with other pictures, weights or settings.
#pragma once

#include <optional>

#include "espalier/models/trellis/model.hpp"

namespace espalier::models::trellis {

using Tensors = std::map<std::string, Tensor>;

class SavedStage {
 public:
  SavedStage(std::string path, const std::string& settings, const std::vector<Tensor>& inputs);

  /// Nothing if the file is absent, damaged or from other inputs.
  std::optional<Tensors> read(Device device) const;
  void write(const Tensors& result) const;

 private:
  std::string path_, hash_;
};

}  // namespace espalier::models::trellis
