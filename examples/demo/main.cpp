// Voxelises a file, runs a small network on it fused and unfused, and checks both results.
#include <algorithm>
#include <charconv>
#include <chrono>
#include <cstdio>
#include <filesystem>
#include <fstream>
#include <functional>
#include <stdexcept>
#include <string>
#include <utility>

#include "network.hpp"
#include "palette.hpp"
#include "picture.hpp"
#include "points.hpp"
#include "reference.hpp"
#include "scene.hpp"

namespace demo {
namespace {

constexpr const char* kUsage =
    "usage: scripts/demo [FILE] [--resolution N] [--columns N] [--up y|z] [--out DIR]\n"
    "FILE is a mesh, a point cloud (.bin .ply .xyz .csv .tsv .txt .pts .asc), or points or coords\n"
    "in .npy or .safetensors. --columns is the count of numbers to a point in a .bin file.";
constexpr int kMaxColumns = 4096;
constexpr double kTolerance = 1e-4;

struct Options {
  Request input;
  std::filesystem::path out = "out";
  bool help = false;
};

int parse_number(const std::string& flag, const std::string& text, int least, int most) {
  int value = 0;
  const char* end = text.data() + text.size();
  if (std::from_chars(text.data(), end, value).ptr != end || value < least || value > most) {
    throw std::runtime_error(flag + " takes a whole number from " + std::to_string(least) + " to " +
                             std::to_string(most) + ", not '" + text + "'");
  }
  return value;
}

Up parse_up(const std::string& text) {
  if (text != "y" && text != "z") throw std::runtime_error("--up takes y or z, not '" + text + "'");
  return text == "y" ? Up::y : Up::z;
}

Options parse(int argc, char** argv) {
  Options options;
  bool has_file = false;
  for (int i = 1; i < argc; ++i) {
    const std::string word = argv[i];
    const auto value = [&] {
      if (++i == argc) throw std::runtime_error(word + " needs a value\n" + kUsage);
      return argv[i];
    };
    if (word == "--help") {
      options.help = true;
    } else if (word == "--resolution") {
      options.input.resolution = parse_number(word, value(), 1, kMaxResolution);
    } else if (word == "--columns") {
      options.input.columns = parse_number(word, value(), 3, kMaxColumns);
    } else if (word == "--up") {
      options.input.up = parse_up(value());
    } else if (word == "--out") {
      options.out = value();
    } else if (word.starts_with('-') || std::exchange(has_file, true)) {
      throw std::runtime_error("unexpected argument '" + word + "'\n" + kUsage);
    } else {
      options.input.path = word;
    }
  }
  return options;
}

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

int main(int argc, char** argv) try {
  // By lines even into a pipe, so that an error follows what led to it.
  std::setvbuf(stdout, nullptr, _IOLBF, 0);
  const demo::Options options = demo::parse(argc, argv);
  if (options.help) {
    std::puts(demo::kUsage);
  } else {
    demo::run(options);
  }
} catch (const std::exception& error) {
  std::fprintf(stderr, "demo: %s\n", error.what());
  return 1;
}
