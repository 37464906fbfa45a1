#include "geometry.hpp"

#include <cmath>
#include <vector>

#include "espalier/io/safetensors.hpp"

namespace bench {

es::Tensor surfaces(int resolution) {
  const double half = resolution / 2.;
  const auto distance = [&](int item, double x, double y, double z) {
    if (item == 0) return std::sqrt(x * x + y * y + z * z) - 0.95 * half;
    const double from_ring = std::sqrt(x * x + z * z) - 0.65 * half;
    return std::sqrt(from_ring * from_ring + y * y) - 0.3 * half;
  };

  // Averaged over directions, the voxels that a plane crosses make a layer 1.5 thick.
  std::vector<int> coords;
  for (int item = 0; item < 2; ++item) {
    for (int x = 0; x < resolution; ++x) {
      for (int y = 0; y < resolution; ++y) {
        for (int z = 0; z < resolution; ++z) {
          if (std::abs(distance(item, x + 0.5 - half, y + 0.5 - half, z + 0.5 - half)) <= 0.75) {
            coords.insert(coords.end(), {item, x, y, z});
          }
        }
      }
    }
  }
  return {coords, {std::ssize(coords) / 4, 4}};
}

es::Tensor coords_from(const std::string& path, int resolution) {
  return path.empty() ? surfaces(resolution) : es::load_safetensors(path).at("coords");
}

}  // namespace bench
