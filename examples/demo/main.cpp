// Voxelises a file, runs a small network on it fused and unfused, and checks both results.
#include <algorithm>
#include <chrono>
#include <cstdio>
#include <filesystem>
#include <fstream>
#include <functional>
#include <stdexcept>
#include <string>
#include <utility>

#include "../command_line.hpp"
#include "network.hpp"
#include "palette.hpp"
#include "picture.hpp"
#include "points.hpp"
#include "reference.hpp"
#include "scene.hpp"

namespace demo {
namespace {

constexpr int kMaxColumns = 4096;
constexpr double kTolerance = 1e-4;

struct Options {
  Request input;
  std::filesystem::path out;
};

es::SparseTensor to_sparse(const std::vector<Voxel>& voxels, const Floats& features,
                           es::Device device) {
  std::vector<int> coords;
  for (const Voxel& voxel : voxels) {
    coords.insert(coords.end(), {0, voxel.cell[0], voxel.cell[1], voxel.cell[2]});
  }
  const auto rows = std::ssize(voxels);
  return {es::Tensor(features, {rows, kInputs}).to(device), es::Tensor(coords, {rows, 4})};
}

struct Measurement {
  Floats result;
  long launches = 0;
  double first_ms = 0;  ///< With whatever had to be compiled, mapped and packed.
  double warm_ms = 0;   ///< The median.
};

Measurement measure(const std::function<es::SparseTensor()>& run, es::Device device, int repeats) {
  Measurement measurement;
  es::SparseTensor result;
  const auto time = [&] {
    const auto launches = es::stats().launches;
    const auto start = std::chrono::steady_clock::now();
    result = run();
    es::synchronize(device);
    const auto elapsed = std::chrono::steady_clock::now() - start;
    measurement.launches = es::stats().launches - launches;
    return std::chrono::duration<double, std::milli>(elapsed).count();
  };

  measurement.first_ms = time();
  std::vector<double> times(repeats);
  std::ranges::generate(times, time);
  std::ranges::sort(times);
  measurement.warm_ms = times[times.size() / 2];
  measurement.result = result.feats().to_vector<float>();
  return measurement;
}

void write_text(const std::string& text, const std::string& path) {
  std::ofstream file(path);
  if (!(file << text << std::flush)) throw std::runtime_error("cannot write '" + path + "'");
}

void run(const Options& options) {
  const Scene scene = read_scene(options.input);
  std::filesystem::create_directories(options.out);

  const es::Device device = es::default_device();
  const std::string hardware = es::device_name(device);
  const bool simulated = hardware.find("stand-in") != std::string::npos;
  std::printf("device   %s\n", hardware.c_str());
  if (!es::cuda_is_available()) std::printf("no CUDA  %s\n", es::cuda_unavailable_reason().c_str());

  const std::vector<Voxel>& voxels = scene.voxels;
  std::printf("file     %s: %s\n", options.input.path.c_str(), scene.content.c_str());
  for (const std::string& warning : scene.warnings) std::printf("warning  %s\n", warning.c_str());
  std::printf("voxels   %zu at %d³\n", voxels.size(), scene.resolution);
  std::printf("network  a stem, %d conv blocks and a modulated norm; %d channels of float32\n\n",
              kBlocks, kChannels);

  const Parameters parameters = random_parameters();
  const Floats features = input_features(voxels, scene.resolution);
  const Network network(parameters, device);
  const es::SparseTensor x = to_sparse(voxels, features, device);
  std::printf("%s\n", es::explain(network.fused(x)).c_str());

  const int repeats = simulated ? 1 : 7;
  const Measurement fused = measure([&] { return es::eval(network.fused(x)); }, device, repeats);
  const Measurement unfused = measure([&] { return network.unfused(x); }, device, repeats);
  const Floats expected = plain_loops(voxels, features, parameters);

  bool agree = true;
  const auto report = [&](const char* name, const Measurement& measurement) {
    const double error = largest_error(measurement.result, expected);
    agree = agree && error <= kTolerance;
    std::printf("%-8s %8ld %11.2f ms %9.0f ms %10.1e\n", name, measurement.launches,
                measurement.warm_ms, measurement.first_ms, error);
  };
  std::printf("%-8s %8s %14s %12s %10s\n", "", "launches", "warm", "first run", "error");
  report("fused", fused);
  report("unfused", unfused);
  if (simulated) std::puts("These are not GPU times: the stand-in driver runs kernels on the CPU.");
  if (!agree) throw std::runtime_error("the results differ from those of plain loops");
  std::printf("Both agree with plain loops to within %.0e.\n\n", kTolerance);

  const std::string source = options.out / "network.cu", picture = options.out / "voxels.png";
  write_text(es::source(network.fused(x), es::Device::cuda()), source);
  draw(voxels, colors_of(fused.result), picture);
  std::printf("wrote    %s, the CUDA kernels\n", source.c_str());
  std::printf("wrote    %s, the voxels coloured by their features\n", picture.c_str());
}

}  // namespace
}  // namespace demo

int main(int argc, char** argv) {
  demo::Options options;
  std::string up, out = "out";
  CLI::App app("Voxelises a file, and runs a small network on it, fused and unfused.",
               "scripts/demo");
  app.add_option("file", options.input.path,
                 "A mesh, a point cloud, or points or coords in .npy or .safetensors");
  app.add_option("--resolution", options.input.resolution, "Voxels along the longest axis")
      ->transform(whole_number(1, demo::kMaxResolution));
  app.add_option("--columns", options.input.columns, "Numbers to a point in a .bin file")
      ->transform(whole_number(3, demo::kMaxColumns));
  app.add_option("--up", up, "The file's vertical axis")->check(CLI::IsMember({"y", "z"}));
  app.add_option("--out", out, "The folder to write to")->capture_default_str();
  return run_program(app, argc, argv, [&] {
    if (!up.empty()) options.input.up = up == "y" ? demo::Up::y : demo::Up::z;
    options.out = out;
    demo::run(options);
  });
}
