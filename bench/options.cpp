#include "options.hpp"

#include <algorithm>
#include <charconv>
#include <stdexcept>

namespace bench {

const char* const kUsage = R"(usage: scripts/bench [OPTION...]

Times the workloads on the default device (ESPALIER_DEVICE), then the library's overheads.

  --data FILE       a safetensors file with int32 `coords` [N, 4]; by default, a sphere and a torus
  --resolution N    the grid of that sphere and torus
  --save-data FILE  write the coordinates to a file, and time nothing
  --only NAME...    run only these. The networks and other large workloads run only when named
  --dtype NAME      float32, float16 or bfloat16; by default float16 on a GPU, else float32
  --scan FILE       a KITTI scan for the backbone; by default, a made-up one
  --save-cases DIR  write each network's weights, inputs and result there, for peers.py
  --small           shrink the workloads and repeat little, for the stand-in driver
  --sweep           time each of a GPU's tile shapes, and compare the default with the best
  --launches        print JSON with the time, the bytes and the flops of each launch
  --overhead        run only the overheads
  --json            print {name: median milliseconds}; overheads only when they are asked for
  --benchmark_...   Google Benchmark's flags, such as --benchmark_repetitions=21
  --scaling         compare time and memory per voxel at 200,000 voxels and at 2 million
  --rounds N        with --scaling: take the median of N runs of each size, not of 7
  --kernels         count what the CUDA kernels do, on the stand-in driver, instead of timing
  --rows N          with --kernels: run them on the first N voxels only
  --check           with --kernels: fail if a kernel exceeds its limits)";

namespace {

int parse_number(const std::string& flag, const std::string& text, int least, int most) {
  int value = 0;
  const char* end = text.data() + text.size();
  if (std::from_chars(text.data(), end, value).ptr != end || value < least || value > most) {
    throw std::runtime_error(flag + " takes a number from " + std::to_string(least) + " to " +
                             std::to_string(most) + ", not '" + text + "'");
  }
  return value;
}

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

Options parse_options(int argc, char** argv, int default_resolution) {
  Options options{.resolution = default_resolution};
  for (int i = 1; i < argc; ++i) {
    const std::string word = argv[i];
    const auto has_value = [&] { return i + 1 < argc && argv[i + 1][0] != '-'; };
    const auto value = [&] {
      if (!has_value()) throw std::runtime_error(word + " needs a value");
      return argv[++i];
    };
    if (word == "--data") {
      options.data = value();
    } else if (word == "--save-data") {
      options.save_data = value();
    } else if (word == "--save-cases") {
      options.save_cases = value();
    } else if (word == "--scan") {
      options.scan = value();
    } else if (word == "--dtype") {
      options.dtype = value();
    } else if (word == "--small") {
      options.small = true;
    } else if (word == "--sweep") {
      options.sweep = true;
    } else if (word == "--launches") {
      options.launches = true;
    } else if (word == "--resolution") {
      options.resolution = parse_number(word, value(), 4, 1024);
    } else if (word == "--rows") {
      options.rows = parse_number(word, value(), 1, 1 << 30);
    } else if (word == "--rounds") {
      options.rounds = parse_number(word, value(), 1, 1000);
    } else if (word == "--scaling") {
      options.scaling = true;
    } else if (word == "--only") {
      do {
        options.only.emplace_back(value());
      } while (has_value());
    } else if (word == "--json") {
      options.json = true;
    } else if (word == "--overhead") {
      options.overhead = true;
    } else if (word == "--check") {
      options.check = true;
    } else if (word == "--help") {
      options.help = true;
    } else if (word != "--kernels" && !word.starts_with("--benchmark_")) {
      throw std::runtime_error("unexpected argument '" + word + "'; try --help");
    }
  }
  return options;
}

}  // namespace bench
