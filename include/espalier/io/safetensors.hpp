// Reading and writing safetensors files.
#pragma once

#include <map>
#include <string>

#include "espalier/tensor/tensor.hpp"

namespace espalier {

/// The content of a safetensors file: its `tensors` by name, and its string `metadata`.
struct Safetensors {
  std::map<std::string, Tensor> tensors = {};
  std::map<std::string, std::string> metadata = {};

  /// Returns the named tensor. If there is none, the error lists the first names that do exist.
  const Tensor& at(const std::string& name) const;
};

/// Reads a safetensors file. The whole header is checked against the file before any tensor is
/// allocated. float64 is rounded to float32. 8-bit floats become float32, 16-bit integers become
/// int32, and uint32 and uint64 become int64.
Safetensors load_safetensors(const std::string& path, Device device = {});

/// Like `load_safetensors`, but memory-maps the file: the tensors are on the CPU, and are read when
/// they are used. While any of them is alive, the file may be deleted or replaced (as
/// `save_safetensors` does), but must not be written in place.
Safetensors map_safetensors(const std::string& path);

/// Memory-maps a checkpoint in Hugging Face's layout. `path` is a safetensors file, the index of a
/// set of shards (`*.index.json`), or a folder with `model.safetensors` or its index. A file that
/// torch.save wrote may take the place of any safetensors file, and is copied by `load_torch`.
Safetensors map_checkpoint(const std::string& path);

/// Writes a safetensors file atomically: on failure, an existing file at `path` is unchanged. The
/// tensors may be on any device.
void save_safetensors(const std::string& path, const Safetensors& content);

}  // namespace espalier
