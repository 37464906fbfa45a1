// The first stage of making a shape: which cells of a coarse grid its surface crosses.
#pragma once

#include <array>

#include "espalier/models/trellis/flow.hpp"

namespace espalier::models::trellis {

/// The flow of the structure's latent. It is the sparse transformer, on every cell of a small grid.
/// `kNames` lists the class names that a configuration may give.
struct SparseStructureFlowModel : SLatFlowModel {
  static constexpr std::array kNames{"SparseStructureFlowModel"};

  /// The side of the latent's grid.
  int resolution;

  explicit SparseStructureFlowModel(const Config& args);

  /// Returns every cell of the latent's grid for each of `items` items, with z varying fastest.
  CoordinateSet cells(std::int64_t items) const;
};

/// Decodes a latent, [items, X, Y, Z, channels], to the logits of a finer grid's occupancy. The
/// constructor takes TRELLIS.2's arguments. `kNames` lists the class names that a configuration may
/// give, and `Layers` is a sequence of dense layers.
struct SparseStructureDecoder : nn::ModuleBase<SparseStructureDecoder> {
  static constexpr std::array kNames{"SparseStructureDecoder"};

  /// A 3×3×3 convolution that keeps the size of a channels-last volume. It casts its input.
  struct Conv : nn::ModuleBase<Conv> {
    BOOST_HANA_DEFINE_STRUCT(Conv, (nn::Parameter, weight), (nn::Parameter, bias));

    Conv(int in_channels, int out_channels);
    Dense operator()(const Dense& x) const;
  };
  using Layers = nn::SequentialOf<Tensor>;

  BOOST_HANA_DEFINE_STRUCT(SparseStructureDecoder, (Conv, input_layer), (Layers, middle_block),
                           (Layers, blocks), (Layers, out_layer));
  /// The factor by which the grid grows along each axis.
  int upscaling = 1;

  explicit SparseStructureDecoder(const Config& args);

  /// Casts the convolutions of the blocks, but not those at either end.
  void convert_to(DType torso);

  Dense operator()(const Dense& latent) const;
};

/// Returns the cells of a grid of `resolution` in which any of the finer `logits` is positive.
CoordinateSet occupied_cells(const Dense& logits, int resolution);

}  // namespace espalier::models::trellis
