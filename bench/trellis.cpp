// The time and the device's memory of each stage of TRELLIS.2's pipeline from picture to voxels.
//
// Seeded weights would predict noise, whose size says nothing about real objects. So the stages get
// the cells and the subdivisions of a mesh instead of their own predictions.
#include <chrono>

#include "../examples/command_line.hpp"
#include "models/trellis/stages.hpp"
#include "standin.h"

namespace {

namespace es = espalier;
using namespace es::models::trellis;
using Clock = std::chrono::steady_clock;

/// The kernels whose results decide no coordinates, and so no sizes.
constexpr const char* kFeatureKernels =
    "conv|linear|attention|norm|rand|Pack|silu|sigmoid|rope|rotations";

/// Prints a line as each stage ends.
class Table {
 public:
  void operator()(const std::string& stage, int done, int total) {
    if (done == 0) start_ = Clock::now();
    if (done < total) return;
    const double seconds = std::chrono::duration<double>(Clock::now() - start_).count();
    const es::CudaMemoryStats memory = es::cuda_memory_stats(es::default_device());
    std::printf("%-40s %8.3f s %8.3f s %6.2f GB %6.2f GB\n", stage.c_str(), seconds,
                sum_ += seconds, 1e-9 * double(memory.peak_used),
                1e-9 * double(memory.peak_reserved));
  }

 private:
  Clock::time_point start_;
  double sum_ = 0;
};

/// The stages of the type 512, or of 1024_cascade without its subdividing.
void run(const ModelFolder& folder, Tier tier, const std::vector<es::SparseTensor>& masks,
         std::optional<int> steps) {
  const RunOptions options{.steps = steps, .progress = Table()};
  Stages stages(folder, options);
  const bool cascades = tier.grid != kCoarse.grid;
  const Features features =
      stages.encode_image({1024, 1024}, cascades ? std::vector{kCoarse, tier} : std::vector{tier});
  stages.sample_sparse_structure(features.at(kCoarse.cond()), kCoarse);
  if (cascades)
    stages.sample_shape_slat(features.at(kCoarse.cond()), kCoarse,
                             es::downsample(masks[0].float32()).coordinate_set());
  const es::SparseTensor shape =
      stages.sample_shape_slat(features.at(tier.cond()), tier, masks[0].coordinate_set());
  const es::SparseTensor texture = stages.sample_tex_slat(features.at(tier.cond()), tier, shape);
  const auto surface_and_logits = stages.decode_shape_slat(shape, masks);
  stages.decode_tex_slat(texture, masks);
}

}  // namespace

int main(int argc, char** argv) {
  std::string mesh;
  int type = 512, runs = 1;
  std::optional<int> steps;
  bool only_memory = false, profiles = false;
  Pipeline::Source source{.folder = "full", .options = {}, .is_seeded = true};
  CLI::App app("Times TRELLIS.2's networks on the voxels of a mesh.", "espalier-trellis-bench");
  app.add_option("mesh", mesh)->required();
  app.add_option("--type", type)->check(CLI::IsMember({512, 1024}))->capture_default_str();
  app.add_option("--seeded", source.folder, "'full', 'small' or a folder")->capture_default_str();
  app.add_option("--memory", source.options.memory_gb)->capture_default_str();
  app.add_option("--steps", steps)->transform(whole_number(1));
  app.add_option("--runs", runs, "Later runs have their kernels and their models")
      ->transform(whole_number(1));
  app.add_flag("--only-memory", only_memory,
               "On the stand-in driver, makes every allocation within --memory, and computes only "
               "coordinates");
  app.add_flag("--profile", profiles, "Prints the time of each kernel");
  return run_program(app, argc, argv, [&] {
    source.options.keep_models = runs > 1;
    const ModelFolder folder(source, "pipeline.json");
    const Tier tier = type == 512 ? kCoarse : kFine;
    const int levels = folder.build<FlexiDualGridVaeDecoder>(kShapeDecoder).subdivisions();
    const es::CoordinateSet voxels = voxelize(SourceMesh::read(mesh, false), tier.grid << levels)
                                         .surface.vertices.coordinate_set();
    std::printf("%s; %ld voxels at %d³\n", es::device_name(source.options.device).c_str(),
                long(voxels.rows()), tier.grid << levels);
    if (only_memory) {
      const Standin* standin = standin_find();
      if (standin == nullptr) throw es::Error("--only-memory needs scripts/standin");
      standin->skip_kernels(kFeatureKernels);
      standin->limit_memory(std::uint64_t(1e9 * source.options.memory_gb));
    }
    std::vector<es::SparseTensor> masks = subdivisions_to(voxels, levels);
    for (es::SparseTensor& mask : masks) mask = mask.to(source.options.device);
    for (int i = 0; i < runs; ++i) {
      std::printf("%-40s %10s %10s %9s %9s\n", "stage", "time", "sum", "peak used", "reserved");
      std::optional<es::Profile> profile;
      if (profiles) profile.emplace();
      run(folder, tier, masks, steps);
      if (profile) std::puts(profile->table().c_str());
    }
  });
}
