// Runs one of TRELLIS.2's pipelines. docs/examples.md describes the files.
#include <cstdio>

#include "../command_line.hpp"
#include "files.hpp"
#include "mesh_file.hpp"
#include "output.hpp"
#include "trellis/pipeline.hpp"
#include "trellis/progress.hpp"

namespace trellis {
namespace {

void roundtrip(const Options& options) {
  const MeshFile file(options.input, options.resolution, /*painted=*/true);
  Output output(options);
  const auto [surface, material] = output.timed("converting to a dual grid", [&] {
    return to_dual_grid(file.mesh(), options.resolution,
                        std::bind_front(&MeshFile::material_at, &file));
  });
  std::printf("shape    %ld voxels at %d³\n", long(material.rows()), options.resolution);
  save_dual_grid(output("shape.safetensors"), surface);
  const bool blends = es::select(material.feats(), 1, 5).min().item<float>() < 0.99f;
  output.model(output.mesh_of(surface, options.resolution), material.to(es::default_device()),
               file.placement(), blends);
  output.list();
}

/// One run of a pipeline.
class Job {
 public:
  Job(const Options& options, const std::string& config_file)
      : options_(options), pipeline_(open(config_file)), output_(options) {
    std::printf("device   %s\n", es::device_name(device_).c_str());
    if (options.weights.empty())
      std::puts("weights  seeded, not trained: the result means nothing");
    if (!options.picture.empty()) {
      picture_ = read_picture(options.picture);
      if (!options.keep_background) picture_ = cut_out(*picture_);
    } else if (!options.cond.empty()) {
      cond_ = es::load_safetensors(options.cond);
    } else if (options.weights.empty()) {
      std::puts("cond     seeded, not an image's");
    } else {
      throw es::Error("give a picture with --image, or its features with --cond");
    }
  }

  /// Without a file of coordinates, it samples them.
  void shape(const std::string& coords_file) {
    const std::string type = options_.type.empty() ? pipeline_.args().get<std::string>(
                                                         "default_pipeline_type", "1024_cascade")
                                                   : options_.type;
    const bool cascade = type == "1024_cascade" || type == "1536_cascade";
    const Tier tier = cascade ? kFine : tier_named(type), first = cascade ? kCoarse : tier;
    std::optional<es::CoordinateSet> given;
    if (!coords_file.empty()) given = read_coords(coords_file, first.grid);

    std::vector<std::string> models{flow_name("shape", first), flow_name("shape", tier),
                                    "shape_slat_decoder"};
    if (options_.textured)
      models.insert(models.end(), {flow_name("tex", tier), "tex_slat_decoder"});
    if (!given)
      models.insert(models.end(), {"sparse_structure_flow_model", "sparse_structure_decoder"});
    pipeline_.check_weights(models);
    const bool needs_both = tier.grid != kCoarse.grid && (cascade || !given);
    encode(needs_both ? std::vector{kCoarse, tier} : std::vector{tier});

    const es::CoordinateSet coords = given ? *given : structure(first);
    const es::Tensor features = cond("shape", tier);

    const int finest = type == "1536_cascade" ? kFine.grid * 3 / 2 : tier.grid;
    const auto [slat, grid] =
        cascade ? pipeline_.sample_shape_slat_cascade(cond("shape", kCoarse), features, coords,
                                                      finest, options_.max_tokens)
                : pipeline_.sample_shape_slat(features, tier, coords);
    const int resolution = grid * pipeline_.compression("shape_slat_decoder");
    if (grid < finest)
      std::printf("tokens   too many, so the grid is %d³, not %d³\n", grid, finest);

    const auto [surface, subs] = pipeline_.decode_shape_slat(slat);
    save_dual_grid(output_("shape.safetensors"), surface);
    output_.voxels("shape", surface.vertices, resolution);
    if (!options_.textured) return;
    const es::SparseTensor texture = pipeline_.sample_tex_slat(features, tier, slat);
    const es::SparseTensor material = pipeline_.decode_tex_slat(texture, subs);
    output_.voxels("texture", material, resolution);
    output_.model(output_.mesh_of(surface, resolution), material, grid_to_cube(resolution));
  }

  void texture(const std::string& mesh_file) {
    const Tier tier = tier_named(options_.type.empty() ? kFine.name : options_.type);
    const int resolution = tier.grid * pipeline_.compression("shape_slat_encoder");
    const MeshFile file(mesh_file, resolution);
    pipeline_.check_weights({"shape_slat_encoder", flow_name("tex", tier), "tex_slat_decoder"});
    const DualGrid given = options_.grid.empty() ? to_dual_grid(file.mesh(), resolution).surface
                                                 : read_dual_grid(options_.grid, resolution);
    const es::SparseTensor vertices = given.vertices.to(device_);
    const DualGrid surface{vertices, vertices.replace(given.intersected.feats().to(device_))};

    encode({tier});
    const es::Tensor features = cond("tex", tier);
    const es::SparseTensor shape = pipeline_.encode_shape_slat(surface);
    const es::SparseTensor material =
        pipeline_.decode_tex_slat(pipeline_.sample_tex_slat(features, tier, shape));
    output_.voxels("texture", material, resolution);
    file.save_ply(output_("mesh.ply"),
                  as_bytes(es::sample(material, file.positions().to(device_))));
    output_.model(simplified(file.mesh(), file.mesh().faces.size()), material, file.placement());
  }

  void list_outputs() const { output_.list(); }

 private:
  Pipeline open(const std::string& config_file) const {
    if (options_.weights.empty() && options_.seeded.empty()) {
      throw es::Error(
          "there are no weights. Download microsoft/TRELLIS.2-4B from Hugging Face, as "
          "docs/examples.md describes, and give its folder with --weights. To try the program "
          "with random weights, whose result is noise, pass --seeded small");
    }
    const std::filesystem::path folder = !options_.weights.empty()    ? options_.weights
                                         : options_.seeded == "small" ? ESPALIER_TRELLIS_SMALL
                                                                      : options_.seeded;
    const bool has_own = std::filesystem::exists(folder / config_file);
    return {folder / (has_own ? config_file : "pipeline.json"),
            {.device = device_,
             .seed = std::uint64_t(options_.seed),
             .steps = options_.steps,
             .seeded_weights = options_.weights.empty(),
             .progress = ProgressBar()}};
  }

  static Tier tier_named(const std::string& name) {
    if (name == kCoarse.name) return kCoarse;
    if (name == kFine.name) return kFine;
    throw es::Error("there is no type '" + name + "'; try --help");
  }

  static std::string cond_name(Tier tier) { return std::string("cond_") + tier.name; }

  /// Encodes the picture, if there is one, and saves its features in the form that --cond reads.
  void encode(const std::vector<Tier>& tiers) {
    if (!picture_) return;
    pipeline_.check_weights({kImageEncoder});
    const std::vector<es::Tensor> features = pipeline_.encode_image(*picture_, tiers);
    es::Safetensors& file = cond_.emplace();
    for (std::size_t i = 0; i < tiers.size(); ++i) file.tensors[cond_name(tiers[i])] = features[i];
    es::save_safetensors(output_("cond.safetensors"), file);
  }

  es::CoordinateSet structure(Tier tier) {
    es::CoordinateSet cells = pipeline_.sample_sparse_structure(cond("shape", kCoarse), tier);
    std::printf("cells    %ld at %d³\n", long(cells.rows()), tier.grid);
    es::save_safetensors(output_("coords.safetensors"), {.tensors = {{"coords", cells.coords()}}});
    return cells;
  }

  es::Tensor cond(const std::string& kind, Tier tier) const {
    if (cond_) return cond_->at(cond_name(tier));
    constexpr int kTokens = 16;
    const Config model = pipeline_.args_of(flow_name(kind, tier));
    es::Generator generator(tier.grid);
    return es::randn({1, kTokens, model.get<int>("cond_channels")}, {}, generator);
  }

  const Options& options_;
  es::Device device_ = es::default_device();
  Pipeline pipeline_;
  std::optional<Picture> picture_;
  std::optional<es::Safetensors> cond_;
  Output output_;
};

/// Adds the options that the commands share.
void add_options(CLI::App& app, Options& options) {
  CLI::Option* weights = app.add_option("--weights", options.weights,
                                        "The published folder, with pipeline.json and ckpts/");
  app.add_option("--seeded", options.seeded,
                 "Random weights: 'small', or a folder with only the JSON files")
      ->excludes(weights);
  CLI::Option* picture =
      app.add_option("--image", options.picture, "A PNG, JPEG or WebP picture of the object");
  app.add_flag("--keep-background", options.keep_background,
               "Use the whole picture, which then needs no transparency");
  app.add_option("--cond", options.cond,
                 "Instead of a picture, its features: safetensors with cond_512 and cond_1024")
      ->excludes(picture);
  app.add_option("--type", options.type,
                 "512 or 1024; for image and shape also 1024_cascade or 1536_cascade");
  app.add_option("--steps", options.steps, "Of each sampler")->transform(whole_number(1));
  app.add_option("--seed", options.seed)->transform(whole_number(0))->capture_default_str();
  app.add_option("--faces", options.faces, "The most faces that a mesh from voxels keeps")
      ->transform(whole_number(1))
      ->capture_default_str();
  app.add_option("--texture-size", options.texture_size, "The textures' side, in texels")
      ->transform(whole_number(16, 16384))
      ->capture_default_str();
  app.add_option("--out", options.out, "The folder to write to")->capture_default_str();
}

void run(const Options& options, bool is_shape) {
  Job job(options, is_shape ? "pipeline.json" : "texturing_pipeline.json");
  is_shape ? job.shape(options.input) : job.texture(options.input);
  job.list_outputs();
}

}  // namespace
}  // namespace trellis

int main(int argc, char** argv) {
  trellis::Options options;
  CLI::App app("Runs TRELLIS.2: from a picture to a textured mesh.", "espalier-trellis");
  // So that an option may also stand before the pipeline's name.
  app.require_subcommand(0, 1)->fallthrough();
  trellis::add_options(app, options);

  CLI::App* image = app.add_subcommand("image", "Makes a textured shape from a picture");
  image->add_option("picture", options.picture)
      ->required()
      ->excludes(app.get_option("--image"), app.get_option("--cond"));

  CLI::App* shape = app.add_subcommand("shape", "Makes a shape from a sparse structure");
  shape->add_option("coords", options.input, "A .npy or .safetensors file, or a mesh to voxelise")
      ->required();
  for (CLI::App* command : {image, shape}) {
    command
        ->add_option("--max-tokens", options.max_tokens,
                     "The cascade coarsens its grid to stay below this")
        ->transform(whole_number(1))
        ->capture_default_str();
  }
  shape->add_flag("--textured", options.textured, "Go on to texture it");

  CLI::App* texture = app.add_subcommand("texture", "Textures a mesh");
  texture->add_option("mesh", options.input)->required();
  texture->add_option("--grid", options.grid, "The mesh's dual grid, if you have it already");

  CLI::App* roundtrip =
      app.add_subcommand("roundtrip", "Takes a mesh to voxels and back. It needs no weights");
  roundtrip->add_option("mesh", options.input)->required();
  roundtrip->add_option("--resolution", options.resolution, "The grid's side, in voxels")
      ->transform(whole_number(2, 2048))
      ->capture_default_str();
  return run_program(app, argc, argv, [&] {
    if (app.get_subcommands().empty())
      throw espalier::Error("name a command: image, shape, texture or roundtrip");
    if (roundtrip->parsed()) return trellis::roundtrip(options);
    options.textured |= image->parsed();
    trellis::run(options, !texture->parsed());
  });
}
