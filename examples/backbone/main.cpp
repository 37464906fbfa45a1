// Runs the backbone on a scan, and times it.
#include <algorithm>
#include <chrono>
#include <iostream>
#include <numeric>
#include <stdexcept>
#include <string>

#include "../command_line.hpp"
#include "backbone.hpp"
#include "int8.hpp"
#include "synthetic.hpp"

namespace second {
namespace {

struct Options {
  std::string scan, weights, save;
  es::VoxelizeOptions grid = kKitti;
  int repeat = 0;
  bool int8 = false;
};

template <class Work>
double median_ms(int repeat, es::Device device, Work work) {
  std::vector<double> times(repeat);
  for (double& time : times) {
    const auto start = std::chrono::steady_clock::now();
    work();
    es::synchronize(device);
    time =
        std::chrono::duration<double, std::milli>(std::chrono::steady_clock::now() - start).count();
  }
  std::ranges::sort(times);
  return times[repeat / 2];
}

void run(const Options& options) {
  const es::Device device = es::default_device();
  const es::Tensor points =
      (options.scan.empty() ? street_scan() : es::load_points(options.scan).points).to(device);
  const Backbone backbone(options.weights.empty() ? seeded_checkpoint(points.shape()[1], device)
                                                  : es::load_safetensors(options.weights, device));

  const es::SparseTensor voxels = es::voxelize(points, options.grid).voxels;
  const es::Tensor view = backbone(voxels);

  const std::vector<float> values = view.to_vector<float>();
  std::cout << "points  " << points.shape()[0] << "\nvoxels  " << voxels.rows() << " in "
            << voxels.spatial_shape() << "\nview    " << view.shape() << ", mean "
            << std::accumulate(values.begin(), values.end(), 0.0) / double(values.size()) << '\n';
  if (!options.save.empty()) es::save_npy(options.save, view);
  const auto time = [&](const auto& network) {
    if (options.repeat == 0) return;
    // New voxels have no maps yet, as with each scan that a sensor delivers.
    const auto from_points = [&] { network(es::voxelize(points, options.grid).voxels); };
    std::cout << "median  " << median_ms(options.repeat, device, from_points) << " ms on "
              << es::device_name(device) << '\n';
  };
  time(backbone);
  if (!options.int8) return;

  const Int8Backbone quantized(backbone, voxels);
  const es::Tensor error = quantized(voxels) - view;
  const float share = es::sqrt((error * error).sum() / (view * view).sum()).item();
  std::cout << "int8    differs from float32 by " << 100 * share << "% of the view's norm\n";
  time(quantized);
}

}  // namespace
}  // namespace second

int main(int argc, char** argv) {
  second::Options options;
  std::string grid = "kitti";
  CLI::App app("Runs SECOND's sparse backbone on a LiDAR scan.", "espalier-backbone");
  app.add_option("scan", options.scan, "By default, a made-up street");
  app.add_option("--grid", grid)
      ->check(CLI::IsMember({"kitti", "nuscenes"}))
      ->capture_default_str();
  app.add_option("--weights", options.weights, "A safetensors file; by default, random weights");
  app.add_option("--save", options.save, "A .npy file for the result");
  app.add_option("--repeat", options.repeat, "Time this many runs")->transform(whole_number(1));
  app.add_flag("--int8", options.int8, "Also run it in int8, and compare");
  return run_program(app, argc, argv, [&] {
    options.grid = grid == "kitti" ? second::kKitti : second::kNuScenes;
    second::run(options);
  });
}
