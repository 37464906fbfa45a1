// The stages that run TRELLIS.2's networks. They have the names of its pipelines' methods.
#pragma once

#include "models/trellis/chunks.hpp"
#include "models/trellis/model_folder.hpp"
#include "models/trellis/saved_stage.hpp"

namespace espalier::models::trellis {

/// One of the two sizes of flow model, named for the resolution that the published decoder gives.
struct Tier {
  const char* name;
  /// The size of the latent grid along each axis.
  int grid;

  /// The configuration's name for the flow model. `kind` is "shape" or "tex".
  std::string flow(const std::string& kind) const { return kind + "_slat_flow_model_" + name; }
  /// The name of its features.
  std::string cond() const { return std::string("cond_") + name; }
};

inline constexpr Tier kCoarse{"512", 32}, kFine{"1024", 64};

inline constexpr const char *kStructureFlow = "sparse_structure_flow_model",
                            *kStructureDecoder = "sparse_structure_decoder",
                            *kShapeEncoder = "shape_slat_encoder",
                            *kShapeDecoder = "shape_slat_decoder",
                            *kTextureDecoder = "tex_slat_decoder";

/// Returns the cells of a latent grid that contain `voxels`, which lie in a grid of `resolution`.
/// The latent grid's size starts at `finest`. While that gives `max_tokens` cells or more, it
/// shrinks by 8, down to `kFine.grid`.
CoordinateSet cascade_tokens(const CoordinateSet& voxels, int resolution, int finest,
                             std::int64_t max_tokens);

/// The masks by which a decoder would reach these voxels in `levels` subdivisions, coarsest first.
std::vector<SparseTensor> subdivisions_to(const CoordinateSet& voxels, int levels);

/// One run. A stage loads its model and drops it again. It passes on only plain tensors, whether it
/// computed or read them, so a resumed run does exactly what an unbroken one does.
class Stages {
 public:
  Stages(const ModelFolder& folder, const RunOptions& options);

  Features encode_image(const Picture& picture, const std::vector<Tier>& tiers) const;
  /// Returns the cells of the tier's grid that the shape's surface crosses.
  CoordinateSet sample_sparse_structure(const Tensor& cond, Tier tier);
  SparseTensor sample_shape_slat(const Tensor& cond, Tier tier, const CoordinateSet& cells);
  /// Subdivides a latent of the coarse tier, and returns the cells for the fine one.
  CoordinateSet upsample(const SparseTensor& slat, int finest) const;
  /// Returns the surface, and the logits of the subdivisions that it predicts.
  std::pair<DualGrid, std::vector<SparseTensor>> decode_shape_slat(
      const SparseTensor& slat, const std::vector<SparseTensor>& guides = {}) const;

  SparseTensor encode_shape_slat(const DualGrid& grid) const;
  SparseTensor sample_tex_slat(const Tensor& cond, Tier tier, const SparseTensor& shape_slat);
  SparseTensor decode_tex_slat(const SparseTensor& slat,
                               const std::vector<SparseTensor>& subs) const;

  /// What `memory_gb` leaves for a model's activations. It throws if the weights alone do not fit.
  std::int64_t activation_bytes(const std::string& model, std::int64_t weights) const;
  /// A latent's "mean" or "std". `kind` is "shape" or "tex".
  Tensor statistic(const std::string& kind, const std::string& name, std::int64_t channels) const;

  void report(const std::string& stage, int done, int total) const;

 private:
  struct Stage {
    /// The name of its file, and what the progress calls it.
    std::string name, title;
    std::string model;
    std::vector<Tensor> inputs;
    /// Any option that changes the result.
    std::string settings = {};
  };

  /// Returns the saved result, or else `compute(model)`.
  template <class Model, class Compute>
  Tensors run(const Stage& stage, const Compute& compute) const;
  template <class Model>
  SparseTensor sample(const std::string& name, const std::string& model,
                      const std::string& sampler_key, const Tensor& cond,
                      const CoordinateSet& tokens, const SparseTensor& concat_cond = {});
  SparseTensor sample_slat(const std::string& kind, Tier tier, const Tensor& cond,
                           const CoordinateSet& tokens, const SparseTensor& concat_cond = {});
  Chunking chunking(const Stage& stage, const SparseUnetVaeDecoder& decoder) const;

  const ModelFolder& folder_;
  const RunOptions& options_;
  Device device_;
  Generator noise_;
};

}  // namespace espalier::models::trellis
