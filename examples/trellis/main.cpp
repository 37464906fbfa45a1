// Runs the sparse stages of one of TRELLIS.2's pipelines. docs/examples.md describes the files.
#include <cstdio>

#include "../command_line.hpp"
#include "files.hpp"
#include "trellis/pipeline.hpp"
#include "trellis/progress.hpp"

namespace trellis {
namespace {

struct Options {
  std::string input, weights, cond, type, grid;
  std::string seeded = ESPALIER_TRELLIS_SMALL, out = "out";
  int max_tokens = 49152, seed = 42;
  std::optional<int> steps;
  bool textured = false;
};

/// One run of the program.
class Job {
 public:
  Job(const Options& options, const std::string& config_file)
      : options_(options), out_(options.out), pipeline_(open(config_file)) {
    std::filesystem::create_directories(out_);
    std::printf("device   %s\n", es::device_name(device_).c_str());
    if (options.weights.empty())
      std::puts("weights  seeded, not trained: the result means nothing");
    if (options.cond.empty()) std::puts("cond     seeded, not an image's");
  }

  void shape(const std::string& coords_file) {
    const std::string type = options_.type.empty() ? pipeline_.args().get<std::string>(
                                                         "default_pipeline_type", "1024_cascade")
                                                   : options_.type;
    const bool cascade = type == "1024_cascade" || type == "1536_cascade";
    const Tier tier = cascade ? kFine : tier_named(type);
    const es::CoordinateSet coords = read_coords(coords_file, cascade ? kCoarse.grid : tier.grid);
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
    save_dual_grid(output("shape.safetensors"), surface);
    write("shape", surface.vertices, resolution);
    if (!options_.textured) return;
    const es::SparseTensor texture = pipeline_.sample_tex_slat(features, tier, slat);
    write("texture", pipeline_.decode_tex_slat(texture, subs), resolution);
  }

  void texture(const std::string& mesh_file) {
    const Tier tier = tier_named(options_.type.empty() ? kFine.name : options_.type);
    const int resolution = tier.grid * pipeline_.compression("shape_slat_encoder");
    const Mesh mesh(mesh_file);
    const es::Tensor features = cond("tex", tier);
    if (options_.grid.empty()) std::puts("grid     rough: a vertex at the centre of each voxel");
    const DualGrid surface = !options_.grid.empty()
                                 ? read_dual_grid(options_.grid, resolution, device_)
                                 : mesh.rough_dual_grid(resolution, device_);

    const es::SparseTensor shape = pipeline_.encode_shape_slat(surface);
    const es::SparseTensor material =
        pipeline_.decode_tex_slat(pipeline_.sample_tex_slat(features, tier, shape));
    write("texture", material, resolution);
    mesh.save(output("mesh.ply"), es::sample(material, mesh.positions(resolution).to(device_)));
  }

  void list_outputs() const {
    for (const std::string& path : outputs_) std::printf("wrote    %s\n", path.c_str());
  }

 private:
  Pipeline open(const std::string& config_file) const {
    const std::filesystem::path folder =
        options_.weights.empty() ? options_.seeded : options_.weights;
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

  es::Tensor cond(const std::string& kind, Tier tier) const {
    if (!options_.cond.empty()) {
      return es::load_safetensors(options_.cond).at(std::string("cond_") + tier.name);
    }
    constexpr int kTokens = 16;
    const Config model = pipeline_.args_of(kind + "_slat_flow_model_" + tier.name);
    es::Generator generator(tier.grid);
    return es::randn({1, kTokens, model.get<int>("cond_channels")}, {}, generator);
  }

  std::string output(const std::string& name) { return outputs_.emplace_back(out_ / name); }

  void write(const std::string& name, const es::SparseTensor& voxels, int resolution) {
    std::printf("%-8s %ld voxels at %d³\n", name.c_str(), long(voxels.rows()), resolution);
    save_voxels(output(name + ".ply"), voxels, resolution);
    draw(output(name + ".png"), voxels);
  }

  const Options& options_;
  es::Device device_ = es::default_device();
  std::filesystem::path out_;
  Pipeline pipeline_;
  std::vector<std::string> outputs_;
};

/// Adds the options that both pipelines have.
void add_options(CLI::App& app, Options& options) {
  CLI::Option* weights = app.add_option("--weights", options.weights,
                                        "The published folder, with pipeline.json and ckpts/");
  app.add_option("--seeded", options.seeded,
                 "A folder of its JSON files alone, for random weights; by default a small one")
      ->excludes(weights);
  app.add_option(
      "--cond", options.cond,
      "The image's features, as safetensors with cond_512 and cond_1024; by default random");
  app.add_option("--type", options.type,
                 "512 or 1024; for shape also 1024_cascade or 1536_cascade");
  app.add_option("--steps", options.steps, "Of each sampler")->transform(whole_number(1));
  app.add_option("--seed", options.seed)->transform(whole_number(0))->capture_default_str();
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
  CLI::App app("Runs the sparse stages of TRELLIS.2.", "espalier-trellis");
  // So that an option may also stand before the pipeline's name.
  app.require_subcommand(0, 1)->fallthrough();
  trellis::add_options(app, options);

  CLI::App* shape = app.add_subcommand("shape", "Makes a shape from a sparse structure");
  shape->add_option("coords", options.input, "A .npy or .safetensors file, or a mesh to voxelise")
      ->required();
  shape
      ->add_option("--max-tokens", options.max_tokens,
                   "The cascade coarsens its grid to stay below this")
      ->transform(whole_number(1))
      ->capture_default_str();
  shape->add_flag("--textured", options.textured, "Go on to texture it");

  CLI::App* texture = app.add_subcommand("texture", "Textures a mesh");
  texture->add_option("mesh", options.input)->required();
  texture->add_option("--grid", options.grid, "The mesh's dual grid; by default a rough one");
  return run_program(app, argc, argv, [&] {
    if (app.get_subcommands().empty()) throw espalier::Error("name a pipeline: shape or texture");
    trellis::run(options, shape->parsed());
  });
}
