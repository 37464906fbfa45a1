// Convolution weights from other libraries.
#pragma once

#include <cstdint>

#include "espalier/core/dims.hpp"
#include "espalier/core/omissible.hpp"
#include "espalier/tensor/tensor.hpp"

namespace espalier {

/// The library that stored a weight, which decides the order of its axes. K… stands for the
/// kernel's two or three axes, and T for one axis over all its taps (kernel offsets).
enum class WeightLayout : std::uint8_t {
  spconv1,               ///< [K…, Ci, Co]
  spconv2,               ///< [Co, K…, Ci]
  spconv2_native,        ///< [K…, Co, Ci]: the `Native` algorithm of spconv 2.0 and 2.1.
  torchsparse1,          ///< [T, Ci, Co]: 1.4, 2.0, and the `hashmap` mode of 2.1.
  torchsparse2,          ///< [T, Ci, Co]: 2.1 in its default mode.
  minkowski,             ///< [T, Ci, Co]
  torch_conv,            ///< [Co, Ci / groups, K…]
  torch_conv_transpose,  ///< [Ci, Co / groups, K…]
};

/// The order of the spatial axes in the original model's coordinates. In 2D, `zyx` is (y, x).
enum class AxisOrder : std::uint8_t { xyz, zyx };

/// Facts about a layer that its stored weight does not record. Sizes follow the layer's axis order.
struct ImportWeightOptions {
  /// `zyx` reverses the kernel's axes, so that the model runs on (x, y, z) coordinates.
  AxisOrder axes = AxisOrder::xyz;
  /// The kernel's size: two or three numbers, or one for all axes. Without it, a [T, Ci, Co] weight
  /// is assumed to have a cubic kernel.
  Dims kernel = {};
  /// The layer's stride, which is 1 for a submanifold layer. The import throws if the result
  /// depends on the stride and none is given.
  detail::Omissible<Int3, int, int, int> stride = {};
  /// The layer's number of groups.
  int groups = 1;
};

/// Converts a weight to Espalier's layout, [Co, Kx, Ky, Kz, Ci / groups], keeping its dtype and
/// device. A 2D kernel gets Kz = 1. If the other library centres an even submanifold kernel
/// differently from `subm_conv`, the kernel is padded with zeros to an odd size.
Tensor import_weight(const Tensor& weight, WeightLayout layout,
                     const ImportWeightOptions& options = {});

}  // namespace espalier
