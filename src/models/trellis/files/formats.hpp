// o-voxel's two file formats. The writers are given coordinates and attributes that have been
// checked.
#pragma once

#include "espalier/models/trellis/voxels.hpp"
#include "io/file.hpp"

namespace espalier::models::trellis {

inline constexpr int kMaxFileCoordinate = 65535;

VoxelFile read_npz(detail::InputFile& file);
void write_npz(detail::OutputFile& file, const VoxelFile& content);

VoxelFile read_vxz(detail::InputFile& file);
void write_vxz(detail::OutputFile& file, const VoxelFile& content);

}  // namespace espalier::models::trellis
