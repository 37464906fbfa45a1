// Runs the sparse stages of one of TRELLIS.2's pipelines. docs/examples.md describes the files.
#include <charconv>
#include <cstdio>
#include <map>

#include "files.hpp"
#include "trellis/pipeline.hpp"
#include "trellis/progress.hpp"

namespace trellis {
namespace {

constexpr const char* kUsage = R"(usage: espalier-trellis shape COORDS [options]
       espalier-trellis texture MESH [options]

COORDS is the sparse structure, as .npy or .safetensors, or a mesh to voxelise in its place.

  --weights DIR     the published folder, with pipeline.json and ckpts/
  --seeded DIR      a folder of its JSON files alone; the weights are random (default: a small one)
  --cond FILE       the image's features: safetensors with cond_512 and cond_1024 (default: random)
  --type TYPE       512 or 1024; for shape also 1024_cascade or 1536_cascade
  --max-tokens N    shape: the cascade coarsens its grid to stay below this (default: 49152)
  --textured        shape: go on to texture it
  --grid FILE       texture: the mesh's dual grid (default: a rough one)
  --steps N  --seed N  --out DIR)";

class Arguments {
 public:
  Arguments(int argc, char** argv) {
    for (int i = 1; i < argc; ++i) {
      const std::string word = argv[i];
      if (word == "--help" || word == "--textured") {
        options_[word];
      } else if (!word.starts_with('-')) {
        words.push_back(word);
      } else if (std::ranges::find(kValued, word) == kValued.end()) {
        throw es::Error("unexpected argument '" + word + "'\n" + kUsage);
      } else if (++i == argc) {
        throw es::Error(word + " needs a value");
      } else {
        options_[word] = argv[i];
      }
    }
  }

  bool has(const std::string& flag) const { return options_.contains(flag); }

  std::string text(const std::string& flag, const std::string& otherwise = "") const {
    return has(flag) ? options_.at(flag) : otherwise;
  }

  std::optional<int> number(const std::string& flag, int least) const {
    if (!has(flag)) return std::nullopt;
    const std::string& given = options_.at(flag);
    int value = least - 1;
    const char* end = given.data() + given.size();
    if (std::from_chars(given.data(), end, value).ptr != end || value < least) {
      throw es::Error(flag + " takes a whole number from " + std::to_string(least) + ", not '" +
                      given + "'");
    }
    return value;
  }

  std::vector<std::string> words;

 private:
  static constexpr std::array kValued{"--weights", "--seeded", "--cond", "--type", "--max-tokens",
                                      "--grid",    "--steps",  "--seed", "--out"};

  std::map<std::string, std::string> options_;
};

/// One run of the program.
class Job {
 public:
  Job(const Arguments& args, const std::string& config_file)
      : args_(args), out_(args.text("--out", "out")), pipeline_(open(config_file)) {
    std::filesystem::create_directories(out_);
    std::printf("device   %s\n", es::device_name(device_).c_str());
    if (!args.has("--weights")) std::puts("weights  seeded, not trained: the result means nothing");
    if (!args.has("--cond")) std::puts("cond     seeded, not an image's");
  }

  void shape(const std::string& coords_file) {
    const std::string type = args_.text(
        "--type", pipeline_.args().get<std::string>("default_pipeline_type", "1024_cascade"));
    const bool cascade = type == "1024_cascade" || type == "1536_cascade";
    const Tier tier = cascade ? kFine : tier_named(type);
    const es::CoordinateSet coords = read_coords(coords_file, cascade ? kCoarse.grid : tier.grid);
    const es::Tensor features = cond("shape", tier);

    const int finest = type == "1536_cascade" ? kFine.grid * 3 / 2 : tier.grid;
    const auto [slat, grid] = cascade ? pipeline_.sample_shape_slat_cascade(
                                            cond("shape", kCoarse), features, coords, finest,
                                            args_.number("--max-tokens", 1).value_or(49152))
                                      : pipeline_.sample_shape_slat(features, tier, coords);
    const int resolution = grid * pipeline_.compression("shape_slat_decoder");
    if (grid < finest)
      std::printf("tokens   too many, so the grid is %d³, not %d³\n", grid, finest);

    const auto [surface, subs] = pipeline_.decode_shape_slat(slat);
    save_dual_grid(output("shape.safetensors"), surface);
    write("shape", surface.vertices, resolution);
    if (!args_.has("--textured")) return;
    const es::SparseTensor texture = pipeline_.sample_tex_slat(features, tier, slat);
    write("texture", pipeline_.decode_tex_slat(texture, subs), resolution);
  }

  void texture(const std::string& mesh_file) {
    const Tier tier = tier_named(args_.text("--type", kFine.name));
    const int resolution = tier.grid * pipeline_.compression("shape_slat_encoder");
    const Mesh mesh(mesh_file);
    const es::Tensor features = cond("tex", tier);
    if (!args_.has("--grid")) std::puts("grid     rough: a vertex at the centre of each voxel");
    const DualGrid surface = args_.has("--grid")
                                 ? read_dual_grid(args_.text("--grid"), resolution, device_)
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
    if (args_.has("--weights") && args_.has("--seeded")) {
      throw es::Error("--weights and --seeded exclude one another");
    }
    const std::filesystem::path folder =
        args_.text("--weights", args_.text("--seeded", ESPALIER_TRELLIS_SMALL));
    const bool has_own = std::filesystem::exists(folder / config_file);
    return {folder / (has_own ? config_file : "pipeline.json"),
            {.device = device_,
             .seed = std::uint64_t(args_.number("--seed", 0).value_or(42)),
             .steps = args_.number("--steps", 1),
             .seeded_weights = !args_.has("--weights"),
             .progress = ProgressBar()}};
  }

  static Tier tier_named(const std::string& name) {
    if (name == kCoarse.name) return kCoarse;
    if (name == kFine.name) return kFine;
    throw es::Error("there is no type '" + name + "'\n" + kUsage);
  }

  es::Tensor cond(const std::string& kind, Tier tier) const {
    if (args_.has("--cond")) {
      return es::load_safetensors(args_.text("--cond")).at(std::string("cond_") + tier.name);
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

  const Arguments& args_;
  es::Device device_ = es::default_device();
  std::filesystem::path out_;
  Pipeline pipeline_;
  std::vector<std::string> outputs_;
};

void run(const Arguments& args) {
  const std::vector<std::string>& words = args.words;
  if (words.size() != 2 || (words[0] != "shape" && words[0] != "texture")) {
    throw es::Error(std::string("give a pipeline and its input\n") + kUsage);
  }
  const bool is_shape = words[0] == "shape";
  for (const std::string flag : {"--max-tokens", "--textured", "--grid"}) {
    if (args.has(flag) && is_shape == (flag == "--grid")) {
      throw es::Error(flag + " is not an option of " + words[0]);
    }
  }
  Job job(args, is_shape ? "pipeline.json" : "texturing_pipeline.json");
  is_shape ? job.shape(words[1]) : job.texture(words[1]);
  job.list_outputs();
}

}  // namespace
}  // namespace trellis

int main(int argc, char** argv) try {
  // By lines even into a pipe, so that the bars and errors keep their places.
  std::setvbuf(stdout, nullptr, _IOLBF, 0);
  const trellis::Arguments args(argc, argv);
  if (args.has("--help")) {
    std::puts(trellis::kUsage);
  } else {
    trellis::run(args);
  }
} catch (const std::exception& error) {
  std::fprintf(stderr, "trellis: %s\n", error.what());
  return 1;
}
