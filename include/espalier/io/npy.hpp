// Reading and writing NumPy's .npy files.
#pragma once

#include <string>

#include "espalier/tensor/tensor.hpp"

namespace espalier {

/// Reads a .npy file. int16 and uint16 become int32, uint32 becomes int64, and float64 is rounded
/// to float32. Any other dtype that Espalier lacks is refused.
Tensor load_npy(const std::string& path, Device device = {});

/// Writes a .npy file atomically. bfloat16, which NumPy lacks, is refused.
void save_npy(const std::string& path, const Tensor& tensor);

}  // namespace espalier
