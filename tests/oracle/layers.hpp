// Norms and products.
#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "oracle/array.hpp"

namespace oracle {

using Triple = std::array<int, 3>;
/// (item, x, y, z).
using Voxel = std::array<int, 4>;
using Voxels = std::vector<Voxel>;

Array layer_norm(const Array& x, double eps = 1e-5);

/// `weight` is [Co, Ci].
Array linear(const Array& x, const Array& weight);

/// [taps][rows]: the row that each tap of each row reads, or -1. Taps count z fastest.
std::vector<std::vector<std::int64_t>> neighbors(const Voxels& voxels, Triple kernel,
                                                 Triple dilation);

/// `weight` is [Co, Kx, Ky, Kz, Ci / groups].
Array subm_conv(const Voxels& voxels, const Array& x, const Array& weight,
                Triple dilation = {1, 1, 1});

}  // namespace oracle
