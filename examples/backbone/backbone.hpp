// The sparse backbone of SECOND, a LiDAR detector: from a scan to a bird's-eye view.
#pragma once

#include <cstdint>
#include <espalier/espalier.hpp>
#include <vector>

namespace es = espalier;

namespace second {

/// A convolution, a batch norm and a ReLU. Sizes are (x, y, z).
struct Block {
  const char* conv;
  const char* norm;
  std::int64_t channels;
  /// 1 is a submanifold convolution.
  es::Int3 stride = 1;
  es::Int3 padding = 1, kernel = 3;
};

/// Named as in the checkpoints of OpenPCDet's VoxelBackBone8x.
inline constexpr Block kBlocks[] = {
    {"conv_input.0", "conv_input.1", 16},
    {"conv1.0.0", "conv1.0.1", 16},
    {"conv2.0.0", "conv2.0.1", 32, 2},
    {"conv2.1.0", "conv2.1.1", 32},
    {"conv2.2.0", "conv2.2.1", 32},
    {"conv3.0.0", "conv3.0.1", 64, 2},
    {"conv3.1.0", "conv3.1.1", 64},
    {"conv3.2.0", "conv3.2.1", 64},
    {"conv4.0.0", "conv4.0.1", 64, 2, {1, 1, 0}},
    {"conv4.1.0", "conv4.1.1", 64},
    {"conv4.2.0", "conv4.2.1", 64},
    {"conv_out.0", "conv_out.1", 128, {1, 1, 2}, 0, {1, 1, 3}},
};

/// The grids are 41 voxels high, which the four strides along z leave at 2.
inline const es::VoxelizeOptions kKitti{.voxel_size = {0.05f, 0.05f, 0.1f},
                                        .range = {{0, -40, -3}, {70.4f, 40, 1.1f}}};
inline const es::VoxelizeOptions kNuScenes{.voxel_size = {0.1f, 0.1f, 0.2f},
                                           .range = {{-51.2f, -51.2f, -5}, {51.2f, 51.2f, 3.2f}}};

/// A block, with its batch norm folded into the convolution.
struct Layer {
  Block block;
  es::Tensor weight, bias;

  /// `its_weight` is `weight`, or that quantised.
  es::Lazy<es::SparseTensor> operator()(const es::Lazy<es::SparseTensor>& x,
                                        const es::Lazy<es::Tensor>& its_weight) const;
};

/// [items, channels · Z, Y, X], as a 2D detection head takes it.
es::Tensor birds_eye_view(const es::SparseTensor& x);

class Backbone {
 public:
  /// `checkpoint` is the state of a spconv 2 model whose coordinates were (z, y, x).
  explicit Backbone(const es::Safetensors& checkpoint);

  es::Tensor operator()(es::SparseTensor x) const;
  const std::vector<Layer>& layers() const { return layers_; }

 private:
  std::vector<Layer> layers_;
};

}  // namespace second
