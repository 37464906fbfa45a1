// Runs the backbone on a scan, and times it.
#include <algorithm>
#include <charconv>
#include <chrono>
#include <iostream>
#include <numeric>
#include <stdexcept>
#include <string>

#include "backbone.hpp"
#include "int8.hpp"
#include "synthetic.hpp"

namespace second {
namespace {

constexpr const char* kUsage =
    "usage: espalier-backbone [SCAN] [--grid kitti|nuscenes] [--weights FILE.safetensors]\n"
    "                         [--save FILE.npy] [--repeat N] [--int8]";

struct Options {
  std::string scan, weights, save;
  es::VoxelizeOptions grid = kKitti;
  int repeat = 0;
  bool int8 = false;
};

Options parse(const std::vector<std::string>& words) {
  Options options;
  for (auto word = words.begin(); word != words.end(); ++word) {
    const std::string& flag = *word;
    if (!flag.starts_with("-") && options.scan.empty()) {
      options.scan = flag;
      continue;
    }
    if (flag == "--int8") {
      options.int8 = true;
      continue;
    }
    if (++word == words.end()) throw std::runtime_error(kUsage);
    if (flag == "--weights") {
      options.weights = *word;
    } else if (flag == "--save") {
      options.save = *word;
    } else if (flag == "--grid") {
      if (*word != "kitti" && *word != "nuscenes")
        throw std::runtime_error("--grid takes kitti or nuscenes, not '" + *word + "'");
      options.grid = *word == "kitti" ? kKitti : kNuScenes;
    } else if (flag == "--repeat") {
      const char* end = word->data() + word->size();
      if (std::from_chars(word->data(), end, options.repeat).ptr != end || options.repeat < 1)
        throw std::runtime_error("--repeat takes a positive number, not '" + *word + "'");
    } else {
      throw std::runtime_error(kUsage);
    }
  }
  return options;
}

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

int main(int count, char** words) {
  try {
    second::run(second::parse({words + 1, words + count}));
  } catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
  }
}
