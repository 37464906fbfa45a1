// The networks of TRELLIS.2's pipelines, from picture to shape and from shape to texture.
#pragma once

#include <filesystem>
#include <functional>
#include <optional>
#include <string>

#include "flow.hpp"
#include "picture.hpp"
#include "vae.hpp"

namespace trellis {

/// One of the two sizes of flow model, named for the resolution that the published decoder gives.
struct Tier {
  const char* name;
  /// The size of the latent grid along each axis.
  int grid;
};

inline constexpr Tier kCoarse{"512", 32}, kFine{"1024", 64};

inline constexpr const char* kImageEncoder = "image_cond_model";

/// The configuration's name for a tier's flow model. `kind` is "shape" or "tex".
inline std::string flow_name(const std::string& kind, Tier tier) {
  return kind + "_slat_flow_model_" + tier.name;
}

struct Latent {
  es::SparseTensor slat;
  int grid;
};

/// Returns the cells of a latent grid that contain `voxels`, which lie in a grid of `resolution`.
/// The latent grid's size starts at `finest`. While that gives `max_tokens` cells or more, it
/// shrinks by 8, down to `kFine.grid`.
es::CoordinateSet cascade_tokens(const es::CoordinateSet& voxels, int resolution, int finest,
                                 std::int64_t max_tokens);

struct PipelineOptions {
  es::Device device;
  /// The seed of the sampling noise.
  std::uint64_t seed = 42;
  /// The number of sampling steps, which overrides the configuration's.
  std::optional<int> steps = {};
  /// Draws random weights, so that the folder needs only its JSON files.
  bool seeded_weights = false;
  /// Is called with the number of a stage's steps that are done, starting with 0.
  std::function<void(const std::string& stage, int done, int total)> progress = {};
};

/// Each stage loads its model and drops it again, so that only one is ever in memory.
class Pipeline {
 public:
  /// `file` is pipeline.json or texturing_pipeline.json, in a folder of weights.
  Pipeline(const std::filesystem::path& file, PipelineOptions options);

  const Config& args() const { return args_; }
  /// The arguments of a model, such as "shape_slat_decoder".
  Config args_of(const std::string& model) const;
  /// Returns the factor by which a VAE reduces the resolution along each axis.
  int compression(const std::string& vae) const;

  /// Throws unless the files of these models can be read, so that a run does not fail halfway.
  /// `kImageEncoder` is one of the names.
  void check_weights(const std::vector<std::string>& models) const;

  /// Returns the picture's features for each tier's flows, as [1, tokens, channels].
  std::vector<es::Tensor> encode_image(const Picture& picture,
                                       const std::vector<Tier>& tiers) const;

  // `cond` is the image's features: [items, tokens, channels], or one item for all.

  /// Returns the cells of the tier's grid that the shape's surface crosses.
  es::CoordinateSet sample_sparse_structure(const es::Tensor& cond, Tier tier);

  Latent sample_shape_slat(const es::Tensor& cond, Tier tier, const es::CoordinateSet& coords);
  /// Samples at the coarse tier, subdivides that latent, and samples again on the finer cells.
  Latent sample_shape_slat_cascade(const es::Tensor& coarse_cond, const es::Tensor& cond,
                                   const es::CoordinateSet& coords, int finest,
                                   std::int64_t max_tokens);
  /// Returns the surface, and the logits of the subdivisions that produced it.
  std::pair<DualGrid, std::vector<es::SparseTensor>> decode_shape_slat(
      const es::SparseTensor& slat) const;

  es::SparseTensor encode_shape_slat(const DualGrid& grid) const;
  es::SparseTensor sample_tex_slat(const es::Tensor& cond, Tier tier,
                                   const es::SparseTensor& shape_slat);
  /// Returns the channels base colour [3], metallic, roughness and alpha, each about 0 to 1.
  /// Without `subs`, the voxels are those that the shape was encoded from.
  es::SparseTensor decode_tex_slat(const es::SparseTensor& slat,
                                   const std::vector<es::SparseTensor>& subs = {}) const;

 private:
  template <class Model>
  Model load(const std::string& model) const;
  std::string path_of(const std::string& model) const;

  /// Samples a flow from new noise on `coords`. `sampler_key` is in the configuration.
  es::SparseTensor run_flow(const SLatFlowModel& model, const std::string& sampler_key,
                            const std::string& name, const es::Tensor& cond,
                            const es::CoordinateSet& coords, const Sparse& concat_cond = {});
  /// `kind` is "shape" or "tex".
  es::SparseTensor sample(const std::string& kind, Tier tier, const es::Tensor& cond,
                          const es::CoordinateSet& coords, const Sparse& concat_cond = {});
  es::Tensor statistic(const std::string& kind, const std::string& name, int channels) const;
  void report(const std::string& stage, int done, int total) const;

  std::filesystem::path folder_;
  Config args_;
  PipelineOptions options_;
  es::Generator noise_;
};

}  // namespace trellis
