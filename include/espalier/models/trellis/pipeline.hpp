// TRELLIS.2's two pipelines: from a picture to an object, and from a mesh to its material.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <variant>

#include "espalier/models/trellis/mesh.hpp"

namespace espalier::models::trellis {

/// The options that apply to every run of a `Pipeline`.
struct PipelineOptions {
  /// The device on which the models run.
  Device device = default_device();
  /// The device memory that a run may use, in units of 10⁹ bytes. It decides whether the two passes
  /// of classifier-free guidance share a batch, and in how many chunks a large grid is decoded.
  double memory_gb = 8;
  /// Keeps each model on the device for later runs, in addition to `memory_gb`. Otherwise only one
  /// is in memory at a time.
  bool keep_models = false;
};

/// The options of one run of a `Pipeline`.
struct RunOptions {
  /// The resolution: "512" or "1024", or for a shape also "1024_cascade" or "1536_cascade". The
  /// default is the configuration's choice for a shape, and "1024" for a mesh's material.
  std::string type = {};
  /// The seed of the flows' noise.
  std::uint64_t seed = 42;
  /// The number of steps of each sampler, which overrides the configuration's.
  std::optional<int> steps = {};
  /// A cascade coarsens its grid to keep the number of latent voxels below this.
  std::int64_t max_tokens = 49152;
  /// Uses the whole picture instead of cutting out the object, so the picture needs no
  /// transparency.
  bool keep_background = false;
  /// Whether a new shape gets a material.
  bool textured = true;
  /// A folder in which each stage saves its result. A stage is skipped if a result is saved there
  /// for the same weights, settings and inputs.
  std::string resume_folder = {};
  /// Returns a flow's noise, [tokens, channels], in place of the noise that `seed` gives.
  std::function<Tensor(const Shape&)> noise = {};
  /// An optional callback that reports each stage's progress.
  Progress progress = {};
};

/// A picture's features under the names `cond_512` and `cond_1024`: [1 or items, tokens, channels].
using Features = std::map<std::string, Tensor>;

/// What the result should look like: a picture, or its features. It may be empty for a pipeline
/// with random weights.
using Condition = std::variant<std::monostate, Picture, Features>;

/// The result of a run.
struct Generated {
  /// The generated object.
  Voxels voxels;
  /// The picture's features, if there was a picture.
  Features features = {};
  /// The coarse cells that the surface crosses, if they were sampled.
  std::optional<CoordinateSet> cells = {};
  /// Whether `max_tokens` made the grid coarser than `RunOptions::type` asked for.
  bool coarsened = false;
};

/// Runs TRELLIS.2's models in turn. A run checks all the files that it needs before it starts its
/// first stage.
class Pipeline {
 public:
  /// `folder` holds pipeline.json or texturing_pipeline.json, and the files that those name.
  explicit Pipeline(std::string folder, PipelineOptions options = {});
  /// Returns a pipeline with random weights, whose results are noise. `configs` is "small", "full",
  /// or a folder that needs to hold only the JSON files.
  static Pipeline seeded(std::string configs, PipelineOptions options = {});

  /// Generates a shape and its material from a picture or from its features.
  Generated image_to_3d(const Condition& condition, const RunOptions& options = {}) const;
  /// `shape` does the same on given coarse cells, which lie in a grid whose side is
  /// `cell_grid(options)`.
  Generated shape(const CoordinateSet& cells, const Condition& condition,
                  const RunOptions& options = {}) const;
  int cell_grid(const RunOptions& options = {}) const;

  /// Makes a material for a mesh. `grid` is the mesh's dual grid, if you have it already.
  Generated texture(const SourceMesh& mesh, const Condition& condition,
                    const RunOptions& options = {}, const DualGrid& grid = {}) const;

  struct Source;

 private:
  std::shared_ptr<Source> source_;
};

}  // namespace espalier::models::trellis
