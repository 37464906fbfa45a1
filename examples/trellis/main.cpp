// Runs one of TRELLIS.2's pipelines. docs/trellis.md describes the files.
#include <cstdio>
#include <filesystem>

#include "../command_line.hpp"
#include "files.hpp"
#include "progress.hpp"

namespace {

/// Makes the folder that a run writes to, and gives the paths of its files.
class Output {
 public:
  explicit Output(const Options& options) : options_(options) {
    if (!options.voxels.empty() && !trellis::is_voxel_file(options.voxels))
      throw es::Error("--save-voxels needs a name that ends in .npz or .vxz");
    const std::filesystem::path out = options.out;
    for (const char* name : {"model.glb", "preview.png", "mesh.ply", "shape.png", "texture.png",
                             options.voxels.c_str()}) {
      for (const std::string& input : {options.input, options.picture, options.grid}) {
        if (std::error_code absent; equivalent(out / name, input, absent))
          throw es::Error("'" + input + "' would be overwritten: choose another --out");
      }
    }
    create_directories((out / options.voxels).parent_path());
  }

  std::string operator()(const std::string& name) {
    return paths_.emplace_back(std::filesystem::path(options_.out) / name);
  }

  /// `name` is "shape" or "texture".
  void points(const std::string& name, trellis::Voxels voxels) {
    if (name == "shape") voxels.material = {};
    const es::SparseTensor& values = name == "shape" ? voxels.surface.vertices : voxels.material;
    std::printf("%-8s %ld voxels at %d³\n", name.c_str(), long(values.rows()), voxels.resolution);
    save_points((*this)(name + ".ply"), values, voxels.resolution);
    trellis::save_png((*this)(name + ".png"), trellis::preview(voxels));
  }

  void voxel_file(const trellis::Voxels& voxels) {
    if (!options_.voxels.empty()) trellis::write_voxels((*this)(options_.voxels), voxels);
  }

  void model(const trellis::TexturedMesh& mesh) {
    mesh.save_glb((*this)("model.glb"));
    trellis::save_png((*this)("preview.png"), trellis::preview(mesh));
    std::printf("model    %ld faces\n", long(mesh.faces.shape()[0]));
  }

  void list() const {
    for (const std::string& path : paths_) std::printf("wrote    %s\n", path.c_str());
  }

 private:
  const Options& options_;
  std::vector<std::string> paths_;
};

trellis::Pipeline open_pipeline(const Options& options) {
  if (options.weights.empty() && options.seeded.empty()) {
    throw es::Error(
        "there are no weights. Download microsoft/TRELLIS.2-4B from Hugging Face, as "
        "docs/trellis.md describes, and give its folder with --weights. To try the program "
        "with random weights, whose result is noise, pass --seeded small");
  }
  const trellis::PipelineOptions settings{.memory_gb = options.memory_gb};
  std::printf("device   %s\n", es::device_name(settings.device).c_str());
  if (!options.weights.empty()) return trellis::Pipeline(options.weights, settings);
  std::puts("weights  seeded, not trained: the result means nothing");
  return trellis::Pipeline::seeded(options.seeded, settings);
}

trellis::Condition read_condition(const Options& options) {
  if (!options.picture.empty()) return trellis::read_picture(options.picture);
  if (!options.cond.empty()) return es::load_safetensors(options.cond).tensors;
  if (!options.weights.empty())
    throw es::Error("give a picture with --image, or its features with --cond");
  std::puts("cond     seeded, not an image's");
  return {};
}

void save_inputs(const trellis::Generated& result, Output& output) {
  if (!result.features.empty()) es::save_safetensors(output("cond.safetensors"), {result.features});
  if (!result.cells) return;
  std::printf("cells    %ld at %d³\n", long(result.cells->rows()), result.cells->spatial_shape().x);
  es::save_safetensors(output("coords.safetensors"),
                       {.tensors = {{"coords", result.cells->coords()}}});
}

void make_shape(const Options& options, bool samples_cells, Output& output) {
  const trellis::Pipeline pipeline = open_pipeline(options);
  const trellis::Condition condition = read_condition(options);
  const trellis::Generated result =
      samples_cells ? pipeline.image_to_3d(condition, options.run)
                    : pipeline.shape(read_coords(options.input, pipeline.cell_grid(options.run)),
                                     condition, options.run);
  save_inputs(result, output);
  if (result.coarsened) std::puts("tokens   too many, so the grid is coarser than the type's");
  save_dual_grid(output("shape.safetensors"), result.voxels.surface);
  output.points("shape", result.voxels);
  output.voxel_file(result.voxels);
  if (!options.run.textured) return;
  output.points("texture", result.voxels);
  output.model(trellis::to_mesh(result.voxels, options.mesh));
}

void make_texture(const Options& options, Output& output) {
  const trellis::Pipeline pipeline = open_pipeline(options);
  const trellis::Condition condition = read_condition(options);
  const auto mesh = trellis::SourceMesh::read(options.input, /*with_materials=*/false);
  const trellis::Generated result =
      pipeline.texture(mesh, condition, options.run,
                       options.grid.empty() ? trellis::DualGrid() : read_dual_grid(options.grid));
  save_inputs(result, output);
  output.points("texture", result.voxels);
  output.voxel_file(result.voxels);
  trellis::save_painted_ply(output("mesh.ply"), mesh, result.voxels);
  output.model(trellis::paint(mesh, result.voxels, options.mesh));
}

void make_mesh(const Options& options, const trellis::Voxels& voxels, bool blends, Output& output) {
  std::printf("shape    %ld voxels at %d³\n", long(voxels.surface.vertices.rows()),
              voxels.resolution);
  output.voxel_file(voxels);
  trellis::TexturedMesh mesh = trellis::to_mesh(voxels, options.mesh);
  mesh.blends = blends;
  output.model(mesh);
}

void roundtrip(const Options& options, Output& output) {
  const auto mesh = trellis::SourceMesh::read(options.input);
  options.mesh.progress("converting to a dual grid", 0, 1);
  const trellis::Voxels voxels =
      trellis::voxelize(mesh, options.resolution > 0 ? options.resolution : 256);
  options.mesh.progress("converting to a dual grid", 1, 1);
  save_dual_grid(output("shape.safetensors"), voxels.surface);
  make_mesh(options, voxels, es::select(voxels.material.feats(), 1, 5).min().item<float>() < 0.99f,
            output);
}

/// Adds the options that the commands share.
void add_options(CLI::App& app, Options& options) {
  CLI::Option* weights = app.add_option("--weights", options.weights,
                                        "The published folder, with pipeline.json and ckpts/");
  app.add_option("--seeded", options.seeded,
                 "Random weights: 'small', 'full', or a folder with only the JSON files")
      ->excludes(weights);
  CLI::Option* picture =
      app.add_option("--image", options.picture, "A PNG, JPEG or WebP picture of the object");
  app.add_flag("--keep-background", options.run.keep_background,
               "Use the whole picture, which then needs no transparency");
  app.add_option("--cond", options.cond,
                 "Instead of a picture, its features: safetensors with cond_512 and cond_1024")
      ->excludes(picture);
  app.add_option("--type", options.run.type,
                 "512 or 1024; for image and shape also 1024_cascade or 1536_cascade");
  app.add_option("--steps", options.run.steps, "Of each sampler")->transform(whole_number(1));
  app.add_option("--seed", options.run.seed)->transform(whole_number(0))->capture_default_str();
  app.add_option("--faces", options.mesh.faces, "The most faces that a mesh from voxels keeps")
      ->transform(whole_number(1))
      ->capture_default_str();
  app.add_option("--texture-size", options.mesh.texture_size, "The textures' side, in texels")
      ->transform(whole_number(16, 16384))
      ->capture_default_str();
  app.add_option("--memory", options.memory_gb, "The device's memory that a run may use, in GB")
      ->capture_default_str();
  app.add_option("--save-voxels", options.voxels,
                 "Also write the voxels, as this .npz or .vxz file in --out");
  app.add_option("--out", options.out, "The folder to write to")->capture_default_str();
}

}  // namespace

int main(int argc, char** argv) {
  Options options;
  CLI::App app("Runs TRELLIS.2: from a picture to a textured mesh.", "espalier-trellis");
  // So that an option may also stand before the pipeline's name.
  app.require_subcommand(0, 1)->fallthrough();
  add_options(app, options);

  CLI::App* image = app.add_subcommand("image", "Makes a textured shape from a picture");
  image->add_option("picture", options.picture)
      ->required()
      ->excludes(app.get_option("--image"), app.get_option("--cond"));

  CLI::App* shape = app.add_subcommand("shape", "Makes a shape from a sparse structure");
  shape->add_option("coords", options.input, "A .npy or .safetensors file, or a mesh to voxelise")
      ->required();
  for (CLI::App* command : {image, shape}) {
    command
        ->add_option("--max-tokens", options.run.max_tokens,
                     "The cascade coarsens its grid to stay below this")
        ->transform(whole_number(1))
        ->capture_default_str();
  }
  shape->add_flag("--textured", options.run.textured, "Go on to texture it");

  CLI::App* texture = app.add_subcommand("texture", "Textures a mesh");
  texture->add_option("mesh", options.input)->required();
  texture->add_option("--grid", options.grid, "The mesh's dual grid, if you have it already");

  CLI::App* there_and_back =
      app.add_subcommand("roundtrip", "Takes a mesh to voxels and back. It needs no weights");
  there_and_back->add_option("mesh", options.input)->required();
  there_and_back
      ->add_option("--resolution", options.resolution, "The grid's side, in voxels; by default 256")
      ->transform(whole_number(2, 2048));

  CLI::App* mesh = app.add_subcommand("mesh", "Makes a mesh from voxels. It needs no weights");
  mesh->add_option("voxels", options.input, "One of o-voxel's .npz or .vxz files")->required();
  mesh->add_option("--resolution", options.resolution,
                   "The grid's side; by default the least power of 2 that fits")
      ->transform(whole_number(2, 65536));
  return run_program(app, argc, argv, [&] {
    if (app.get_subcommands().empty())
      throw es::Error("name a command: image, shape, texture, roundtrip or mesh");
    options.run.textured |= image->parsed();
    options.run.resume_folder = options.out + "/stages";
    options.run.progress = options.mesh.progress = ProgressBar();
    Output output(options);
    if (image->parsed() || shape->parsed()) make_shape(options, image->parsed(), output);
    if (texture->parsed()) make_texture(options, output);
    if (there_and_back->parsed()) roundtrip(options, output);
    if (mesh->parsed())
      make_mesh(options, trellis::read_voxels(options.input, options.resolution), false, output);
    output.list();
  });
}
