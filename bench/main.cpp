// Times the workloads and the overheads with Google Benchmark.
#include <benchmark/benchmark.h>

#include <cstdio>
#include <map>
#include <optional>
#include <span>
#include <stdexcept>
#include <string>
#include <vector>

#include "costs.hpp"
#include "geometry.hpp"
#include "medians.hpp"
#include "options.hpp"
#include "overheads.hpp"
#include "scaling.hpp"
#include "sweep.hpp"
#include "timing.hpp"

namespace bench {
namespace {

constexpr int kResolution = 160;

/// Keeps one workload's operands between its repetitions, and frees them before making the next's.
class Timer {
 public:
  Timer(const Options& options, const es::Tensor& coords, es::DType dtype)
      : options_(options), random_(coords, dtype) {
    random_.small = options.small;
    random_.scan = options.scan;
  }

  Rotation& prepare(const Workload& workload) {
    if (current_ == &workload) return *rotation_;
    rotation_.emplace(workload, random_, options_.small ? 2 : 128);
    current_ = &workload;
    if (!options_.save_cases.empty() && !rotation_->first_case().tensors.empty()) {
      es::save_safetensors(options_.save_cases + '/' + workload.name + ".safetensors",
                           rotation_->first_case());
    }
    return *rotation_;
  }

  void time(benchmark::State& state, const Workload& workload) {
    Rotation& rotation = prepare(workload);
    for ([[maybe_unused]] const auto iteration : state) state.SetIterationTime(rotation.seconds());
  }

 private:
  const Options& options_;
  Operands random_;
  const Workload* current_ = nullptr;
  std::optional<Rotation> rotation_;
};

es::DType dtype_of(const Options& options, es::Device device) {
  if (options.dtype.empty()) return device.is_cuda() ? es::float16 : es::float32;
  for (const es::DType dtype : {es::float32, es::float16, es::bfloat16}) {
    if (to_string(dtype) == options.dtype) return dtype;
  }
  throw std::runtime_error("--dtype takes float32, float16 or bfloat16, not '" + options.dtype +
                           "'");
}

std::vector<const Workload*> chosen_workloads(const Options& options) {
  std::vector<const Workload*> chosen;
  for (const Workload& workload : workloads()) {
    if (!options.overhead && options.wants(workload.name)) chosen.push_back(&workload);
  }
  for (const Workload& workload : large_workloads()) {
    if (!options.only.empty() && options.wants(workload.name)) chosen.push_back(&workload);
  }
  return chosen;
}

void print_launches(Timer& timer, const std::vector<const Workload*>& chosen, int turns) {
  std::string members;
  for (const Workload* workload : chosen) {
    members += (members.empty() ? "\"" : ", \"") + workload->name + "\": ";
    members += launches_as_json(timer.prepare(*workload), turns);
  }
  std::printf("{%s}\n", members.c_str());
}

/// Our defaults go before the user's flags, which therefore override them.
void initialize_google_benchmark(int argc, char** argv, bool small) {
  static char many[] = "--benchmark_repetitions=11", one[] = "--benchmark_repetitions=1";
  std::vector<char*> words{argv[0], small ? one : many};
  words.insert(words.end(), argv + 1, argv + argc);
  int count = static_cast<int>(words.size());
  benchmark::Initialize(&count, words.data());
  for (const std::string word : std::span(words).first(count)) {
    if (word.starts_with("--benchmark_")) throw std::runtime_error("there is no flag " + word);
  }
}

void describe(const Options& options, const es::Tensor& coords, es::DType dtype) {
  const bool is_data = options.json || options.launches;
  const std::string hardware = es::device_name(coords.device());
  if (hardware.find("stand-in") != std::string::npos) {
    std::fputs("These are not GPU times: the stand-in driver runs kernels on the CPU.\n",
               is_data ? stderr : stdout);
  }
  if (is_data) return;
  std::printf("%s; %s; %ld voxels of %s\n\n", hardware.c_str(), to_string(dtype).c_str(),
              coords.shape()[0],
              options.data.empty() ? "a sphere and a torus" : options.data.c_str());
  if (!options.sweep) std::printf("%-19s %10s %10s\n", "", "median", "best");
  std::fflush(stdout);
}

void run(const Options& options) {
  if (options.check) throw std::runtime_error("--check goes with --kernels");
  if (options.scaling) return print_scaling(options);
  std::map<std::string, std::string> work;
  std::vector<std::string> names;
  const auto list = [&](const auto& benchmarks) {
    for (const auto& entry : benchmarks) {
      work[entry.name] = entry.work;
      names.push_back(entry.name);
    }
  };
  if (!options.overhead) {
    list(workloads());
    list(large_workloads());
  }
  list(overheads());
  options.require_known(names);

  const es::Tensor host_coords = coords_from(options.data, options.resolution);
  if (!options.save_data.empty()) {
    return es::save_safetensors(options.save_data, {{{"coords", host_coords}}});
  }
  const es::Tensor coords = host_coords.to(es::default_device());
  const es::DType dtype = dtype_of(options, coords.device());
  describe(options, coords, dtype);
  Timer timer(options, coords, dtype);
  const std::vector<const Workload*> chosen = chosen_workloads(options);
  const int turns = options.small ? 1 : 11;
  if (options.launches) return print_launches(timer, chosen, turns);
  if (options.sweep) {
    for (const Workload* each : chosen) print_sweep(each->name, timer.prepare(*each), turns);
    return;
  }

  constexpr double kSecondsPerRepetition = 0.05;
  for (const Workload* workload : chosen) {
    const auto time = [&timer, workload](benchmark::State& state) { timer.time(state, *workload); };
    benchmark::RegisterBenchmark(workload->name.c_str(), time)
        ->UseManualTime()
        ->MinTime(kSecondsPerRepetition);
  }
  const bool with_overheads = options.overhead || !options.json || !options.only.empty();
  for (const Overhead& overhead : overheads()) {
    if (!with_overheads || !options.wants(overhead.name)) continue;
    auto* entry = benchmark::RegisterBenchmark(overhead.name.c_str(), overhead.run);
    if (overhead.external) {
      entry->UseManualTime()->Iterations(1)->Repetitions(3);
    } else {
      entry->UseRealTime()->MinTime(kSecondsPerRepetition);
    }
  }

  Medians reporter(options.json, work);
  benchmark::RunSpecifiedBenchmarks(&reporter);
}

}  // namespace
}  // namespace bench

int main(int argc, char** argv) try {
  if (argc == 2 && std::string(argv[1]) == bench::kFirstKernelFlag) {
    bench::print_first_kernel_time();
    return 0;
  }
  if (argc == 3 && std::string(argv[1]) == bench::kServeFlag) {
    bench::serve_workload(argv[2]);
    return 0;
  }
  return bench::run_with_options(argc, argv, bench::kResolution,
                                 [&](const bench::Options& options) {
                                   bench::initialize_google_benchmark(argc, argv, options.small);
                                   bench::run(options);
                                 });
} catch (const std::exception& error) {
  std::fprintf(stderr, "bench: %s\n", error.what());
  return 1;
}
