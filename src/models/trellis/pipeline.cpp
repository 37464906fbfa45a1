#include "espalier/models/trellis/pipeline.hpp"

#include "core/text.hpp"
#include "espalier/autograd.hpp"
#include "models/trellis/mesh/source.hpp"
#include "models/trellis/preflight.hpp"
#include "models/trellis/voxel_parts.hpp"

namespace espalier::models::trellis {
namespace {

using detail::str;

/// What a type of pipeline samples. A cascade starts at the coarse tier.
struct Route {
  Tier first, last;
  int finest_grid;

  bool is_cascade() const { return first.grid != last.grid; }
};

Route route_named(const std::string& type, bool may_cascade) {
  for (const Tier tier : {kCoarse, kFine}) {
    if (type == tier.name) return {tier, tier, tier.grid};
  }
  if (may_cascade && type == "1024_cascade") return {kCoarse, kFine, kFine.grid};
  if (may_cascade && type == "1536_cascade") return {kCoarse, kFine, kFine.grid * 3 / 2};
  throw Error(str("there is no type '", type, "' here. The types are 512 and 1024",
                  may_cascade ? ", 1024_cascade and 1536_cascade" : ""));
}

Route shape_route(const ModelFolder& folder, const RunOptions& options) {
  const auto usual = folder.args().get<std::string>("default_pipeline_type", "1024_cascade");
  return route_named(options.type.empty() ? usual : options.type, true);
}

int resolution_of(int grid, int subdivisions) {
  if (subdivisions > 12) throw Error("a VAE can have at most 13 levels");
  return grid << subdivisions;
}

/// The picture as the encoder gets it, or nothing if the condition is not a picture.
std::optional<Picture> prepared(const Condition& condition, const RunOptions& options) {
  const auto* picture = std::get_if<Picture>(&condition);
  if (picture == nullptr) return {};
  if (picture->pixels.empty()) throw Error("the picture is empty");
  return options.keep_background ? *picture : cut_out(*picture);
}

Features features_of(const Condition& condition, const std::optional<Picture>& picture,
                     const Preflight& checked, const Stages& stages) {
  if (picture) return stages.encode_image(*picture, checked.tiers());
  if (const auto* given = std::get_if<Features>(&condition)) return *given;
  constexpr int kTokens = 16;
  Features random;
  for (const Tier& tier : checked.tiers()) {
    Generator generator(tier.grid);
    random[tier.cond()] = randn({1, kTokens, checked.cond_channels()}, {}, generator);
  }
  return random;
}

/// Returns the voxels with a declared grid, after checking that they lie in it.
CoordinateSet within(const CoordinateSet& voxels, int grid, const char* what) try {
  if (voxels.rows() == 0) throw Error("it has no voxels");
  return CoordinateSet(voxels.coords(), {.grid = grid, .items = voxels.items()});
} catch (const Error& error) {
  throw Error(str(what, " does not fit this pipeline, whose grid is ", grid, "³: ", error.what()));
}

/// A grid does not record its resolution, so this checks that most of the mesh's area is among its
/// voxels.
void check_dual_grid(const DualGrid& grid, const SourceMesh& source, int resolution) {
  check_voxels("texture", {grid, {}, resolution});
  const CoordinateSet set = within(grid.vertices.coordinate_set(), resolution, "the dual grid");
  const Mesh mesh = source.content().in_grid(resolution);
  std::vector<float> centres, areas;
  for (std::size_t face = 0; face < mesh.faces.size(); ++face) {
    const auto [a, b, c] = mesh.corners(face);
    const glm::vec3 centre = (a + b + c) / 3.f;
    centres.insert(centres.end(), {0, centre.x, centre.y, centre.z});
    areas.push_back(length(mesh.normal(face)));
  }
  const SparseTensor marks(ones({set.rows(), 1}), set.to(Device::cpu()));
  const Tensor weights(areas, {std::ssize(areas), 1});
  const Dense is_near = sample(marks, Tensor(centres, {std::ssize(areas), 4})) > 0;
  if ((is_near * weights).sum().item<float>() < 0.75f * weights.sum().item<float>())
    throw Error(
        str("the dual grid is not this mesh's at ", resolution, "³, which this pipeline needs"));
}

Generated generate(Pipeline::Source& source, const CoordinateSet* given, const Condition& condition,
                   const RunOptions& options) {
  const NoGrad no_grad;
  const ModelFolder folder(source, "pipeline.json");
  const Route route = shape_route(folder, options);
  Stages stages(folder, options);

  const std::optional<Picture> picture = prepared(condition, options);
  std::optional<CoordinateSet> cells;
  if (given != nullptr) cells = within(*given, route.first.grid, "the structure");
  Preflight check(folder, stages, condition, options, cells ? cells->items() : 0);
  if (!cells) check.structure(route.first);
  check.shape_flow(route.first);
  if (route.is_cascade()) check.shape_flow(route.last);
  const int subdivisions = check.shape_decoder();
  resolution_of(route.finest_grid, subdivisions);
  if (options.textured) check.texture_flow(route.last), check.texture_decoder(subdivisions);

  Generated result;
  const Features features = features_of(condition, picture, check, stages);
  if (picture) result.features = features;
  if (!cells)
    cells = result.cells = stages.sample_sparse_structure(features.at(kCoarse.cond()), route.first);
  if (cells->rows() == 0) throw Error("the structure is empty: try another seed or picture");
  const Tensor& cond = features.at(route.last.cond());
  SparseTensor slat =
      stages.sample_shape_slat(features.at(route.first.cond()), route.first, *cells);
  if (route.is_cascade())
    slat = stages.sample_shape_slat(cond, route.last, stages.upsample(slat, route.finest_grid));
  result.coarsened = slat.spatial_shape().x < route.finest_grid;
  // Sampling comes first, so that the flow's weights and the decoded voxels are never held at once.
  const SparseTensor texture =
      options.textured ? stages.sample_tex_slat(cond, route.last, slat) : SparseTensor();

  const auto [surface, subs] = stages.decode_shape_slat(slat);
  result.voxels = {surface, {}, resolution_of(slat.spatial_shape().x, subdivisions), Frame()};
  if (options.textured)
    result.voxels.material =
        surface.vertices.replace(stages.decode_tex_slat(texture, subs).feats());
  return result;
}

}  // namespace

Pipeline::Pipeline(std::string folder, PipelineOptions options)
    : source_(std::make_shared<Source>()) {
  source_->folder = std::move(folder);
  source_->options = options;
}

Pipeline Pipeline::seeded(std::string configs, PipelineOptions options) {
  Pipeline pipeline(std::move(configs), options);
  pipeline.source_->is_seeded = true;
  return pipeline;
}

int Pipeline::cell_grid(const RunOptions& options) const {
  return shape_route({*source_, "pipeline.json"}, options).first.grid;
}

Generated Pipeline::image_to_3d(const Condition& condition, const RunOptions& options) const {
  return generate(*source_, nullptr, condition, options);
}

Generated Pipeline::shape(const CoordinateSet& cells, const Condition& condition,
                          const RunOptions& options) const {
  return generate(*source_, &cells, condition, options);
}

Generated Pipeline::texture(const SourceMesh& mesh, const Condition& condition,
                            const RunOptions& options, const DualGrid& grid) const {
  const NoGrad no_grad;
  const ModelFolder folder(*source_, "texturing_pipeline.json");
  const Tier tier = route_named(options.type.empty() ? kFine.name : options.type, false).last;
  Stages stages(folder, options);

  const std::optional<Picture> picture = prepared(condition, options);
  const bool has_grid = grid.vertices.defined();
  Preflight check(folder, stages, condition, options, has_grid ? grid.vertices.items() : 1);
  const int subdivisions = check.shape_encoder(),
            resolution = resolution_of(tier.grid, subdivisions);
  check.texture_flow(tier);
  check.texture_decoder(subdivisions);
  if (has_grid) check_dual_grid(grid, mesh, resolution);

  stages.report("converting to a dual grid", 0, 1);
  const DualGrid surface =
      has_grid ? grid : to_dual_grid(mesh.content().in_grid(resolution), resolution).surface;
  stages.report("converting to a dual grid", 1, 1);
  const Features features = features_of(condition, picture, check, stages);
  const SparseTensor texture =
      stages.sample_tex_slat(features.at(tier.cond()), tier, stages.encode_shape_slat(surface));
  const CoordinateSet voxels = surface.vertices.coordinate_set().to(folder.options().device);
  const SparseTensor material =
      reindex(stages.decode_tex_slat(texture, subdivisions_to(voxels, subdivisions)), voxels);
  return {{surface, material, resolution, mesh.content().frame}, picture ? features : Features()};
}

}  // namespace espalier::models::trellis
