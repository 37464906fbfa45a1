// Convolution weights from other libraries.
#pragma once

#include <cstdint>

#include "espalier/core/dims.hpp"
#include "espalier/core/omissible.hpp"
#include "espalier/tensor/tensor.hpp"

namespace espalier {

/// Who stored a weight. K… stands for a kernel's two or three axes, and T for all of its taps.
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

/// What a model took its spatial axes to mean. In 2D, `zyx` is (y, x).
enum class AxisOrder : std::uint8_t { xyz, zyx };

/// What a stored weight does not say about its layer. Sizes are in the order of the layer's axes.
struct ImportWeightOptions {
  /// `zyx` reverses the kernel's axes, so that the model runs on (x, y, z) coordinates.
  AxisOrder axes = AxisOrder::xyz;
  /// Two or three sizes, or one for all. Without it, a list of taps is taken for a cube.
  Dims kernel = {};
  /// 1 for a submanifold layer. The import fails if the result depends on it and it is not given.
  detail::Omissible<Int3, int, int, int> stride = {};
  int groups = 1;
};

/// The weight as [Co, Kx, Ky, Kz, Ci / groups], with its dtype and on its device. A 2D kernel gets
/// Kz = 1. An even submanifold kernel that its library centres otherwise than `subm_conv` does is
/// padded with zeros to an odd size.
Tensor import_weight(const Tensor& weight, WeightLayout layout,
                     const ImportWeightOptions& options = {});

}  // namespace espalier
