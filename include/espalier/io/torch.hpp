// Reading the checkpoints that PyTorch's torch.save writes.
#pragma once

#include <map>
#include <optional>
#include <string>

#include "espalier/tensor/tensor.hpp"

namespace espalier {

/// Reads the state dict in a .pt, .pth or .ckpt file into CPU tensors. No code in the file is run,
/// and entries that are not tensors are skipped. In a checkpoint of several dicts, `key` chooses
/// one: "ema", "teacher.backbone", or "" for the outermost.
std::map<std::string, Tensor> load_torch(const std::string& path,
                                         const std::optional<std::string>& key = {});

}  // namespace espalier
