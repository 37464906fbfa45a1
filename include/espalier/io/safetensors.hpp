// Reading and writing safetensors files.
#pragma once

#include <map>
#include <string>

#include "espalier/tensor/tensor.hpp"

namespace espalier {

/// The content of a safetensors file.
struct Safetensors {
  std::map<std::string, Tensor> tensors = {};
  std::map<std::string, std::string> metadata = {};

  /// The tensor of that name. If there is none, the error lists the names that there are.
  const Tensor& at(const std::string& name) const;
};

/// The whole header is checked against the file before any tensor is allocated. float64 is rounded
/// to float32. 8-bit floats become float32, 16-bit integers int32, and uint32 and uint64 int64.
Safetensors load_safetensors(const std::string& path, Device device = {});

/// Likewise on the CPU, but the tensors are the file's own pages, and are read when they are used.
/// While any lives the file may be deleted, or replaced as `save_safetensors` does, but must not be
/// written in place.
Safetensors map_safetensors(const std::string& path);

/// Maps a checkpoint as Hugging Face stores one. `path` is a safetensors file, the index of a set
/// of shards (`*.index.json`), or a folder with `model.safetensors` or its index. A file that
/// torch.save wrote may take the place of any safetensors file, and is copied by `load_torch`.
Safetensors map_checkpoint(const std::string& path);

/// Tensors may be on any device. The file appears whole or not at all: on failure, one that was at
/// `path` is left as it was.
void save_safetensors(const std::string& path, const Safetensors& content);

}  // namespace espalier
