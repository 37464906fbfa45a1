#include "parameters.hpp"

#include <random>

namespace demo {

Floats input_features(const std::vector<Voxel>& voxels, int resolution) {
  Floats features;
  for (const Voxel& voxel : voxels) {
    for (const Vec3 v : {voxel.normal, 2. / resolution * voxel.centre() - Vec3{1, 1, 1}}) {
      features.insert(features.end(), {float(v.x), float(v.y), float(v.z)});
    }
  }
  return features;
}

Parameters random_parameters() {
  // The engine is specified to the bit; the standard distributions are not.
  std::mt19937 engine(1);
  const auto uniform = [&](int count, float bound) {
    Floats values(count);
    for (float& value : values) value = bound * (float(engine() >> 8) * 0x1p-23f - 1);
    return values;
  };

  Parameters parameters{.stem = {uniform(kChannels * kInputs, 2), uniform(kChannels, 0.5f)}};
  for (Parameters::Layer& block : parameters.blocks) {
    block = {uniform(kChannels * kTaps * kChannels, 0.05f), uniform(kChannels, 0.1f)};
  }
  parameters.scale = uniform(kChannels, 0.5f);
  parameters.shift = uniform(kChannels, 0.5f);
  parameters.gate = uniform(kChannels, 1);
  return parameters;
}

}  // namespace demo
