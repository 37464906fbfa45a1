// o-voxel's files.
#include "espalier/models/trellis/voxels.hpp"
#include "fuzz/properties.hpp"
#include "fuzz/targets.hpp"

namespace fuzz {

std::string examine_voxels(const std::string& path) {
  namespace trellis = es::models::trellis;
  const auto file = attempt_file([&] { return trellis::read_voxel_file(path); });
  if (!file) return file.refusal;
  for (const auto& [name, values] : file->attributes)
    require(values.ndim() > 0 && values.shape()[0] == file->coords.shape()[0],
            "each attribute has a row for each voxel");
  return str(summary(file->coords), "; ", summary(file->attributes));
}

}  // namespace fuzz
