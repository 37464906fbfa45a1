// The network's inputs and parameters as plain arrays, which Espalier and the plain loops both
// read.
#pragma once

#include <array>
#include <vector>

#include "voxelize.hpp"

namespace demo {

using Floats = std::vector<float>;

inline constexpr int kInputs = 6, kChannels = 32, kBlocks = 3, kTaps = 27;
inline constexpr float kEps = 1e-6f;

/// [voxels, kInputs]: each voxel's normal, and its position within [-1, 1].
Floats input_features(const std::vector<Voxel>& voxels, int resolution);

struct Parameters {
  struct Layer {
    Floats weight, bias;
  };

  Layer stem;                         ///< [kChannels, kInputs]
  std::array<Layer, kBlocks> blocks;  ///< [kChannels, 3, 3, 3, kChannels]
  Floats scale, shift, gate;          ///< [1, kChannels]: one row for each item.
};

/// Untrained, and the same on every machine.
Parameters random_parameters();

}  // namespace demo
