#include "options.hpp"

#include <algorithm>
#include <stdexcept>

#include "../examples/command_line.hpp"

namespace bench {
namespace {

bool among(const std::vector<std::string>& names, const std::string& name) {
  return std::find(names.begin(), names.end(), name) != names.end();
}

}  // namespace

bool Options::wants(const std::string& name) const { return only.empty() || among(only, name); }

void Options::require_known(const std::vector<std::string>& names) const {
  for (const std::string& name : only) {
    if (among(names, name)) continue;
    std::string message = "nothing is named '" + name + "'; there are:";
    for (const std::string& known : names) message += ' ' + known;
    throw std::runtime_error(message);
  }
}

int run_with_options(int argc, char** argv, int default_resolution,
                     const std::function<void(const Options&)>& run) {
  Options options{.resolution = default_resolution};
  CLI::App app("Times the workloads on the default device (ESPALIER_DEVICE), then the overheads.",
               "scripts/bench");
  app.footer("Google Benchmark's flags work too, such as --benchmark_repetitions=21.");
  app.add_option("--data", options.data,
                 "A safetensors file with int32 coords [N, 4]; by default, a sphere and a torus");
  app.add_option("--resolution", options.resolution, "The grid of that sphere and torus")
      ->transform(whole_number(4, 1024));
  app.add_option("--save-data", options.save_data,
                 "Write the coordinates to a file, and time nothing");
  app.add_option("--only", options.only, "Run only these. Large workloads run only when named");
  app.add_option("--dtype", options.dtype,
                 "float32, float16 or bfloat16; by default float16 on a GPU, else float32");
  app.add_option("--scan", options.scan,
                 "A KITTI scan for the backbone; by default, a made-up one");
  app.add_option("--save-cases", options.save_cases,
                 "A folder for each network's weights, inputs and result, for peers.py");
  app.add_flag("--small", options.small, "Shrink the workloads, for the stand-in driver");
  app.add_flag("--sweep", options.sweep, "Time each of a GPU's tile shapes beside the default");
  app.add_flag("--launches", options.launches, "Print each launch's time, bytes and flops as JSON");
  app.add_flag("--overhead", options.overhead, "Run only the overheads");
  app.add_flag("--json", options.json, "Print {name: median milliseconds}");

  app.add_flag("--scaling", options.scaling,
               "Compare time and memory per voxel at 200,000 and 2 million");
  app.add_option("--rounds", options.rounds, "With --scaling: the runs of each size")
      ->transform(whole_number(1, 1000))
      ->capture_default_str();

  app.add_flag("--kernels")->description("Count what the CUDA kernels do, on the stand-in driver");
  app.add_option("--rows", options.rows, "With --kernels: run on the first N voxels only")
      ->transform(whole_number(1, 1 << 30));
  app.add_flag("--check", options.check, "With --kernels: fail if a kernel exceeds its limits");

  std::vector<char*> ours(argv, argv + argc);
  std::erase_if(ours, [](std::string_view word) { return word.starts_with("--benchmark_"); });
  return run_program(app, int(ours.size()), ours.data(), [&] { run(options); });
}

}  // namespace bench
