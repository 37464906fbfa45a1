#include "runtime/tuner.hpp"

#include <algorithm>
#include <utility>

#include "cache/disk_cache.hpp"
#include "core/text.hpp"
#include "espalier/core/config.hpp"
#include "runtime/devices.hpp"

namespace espalier::detail::runtime {
namespace {

thread_local constinit ForcedTiling* forced_tiling = nullptr;

/// Seconds for one run, by the device's clock. Short runs are queued in batches.
double time_of(backend::Backend& runner, const std::function<void()>& run) {
  constexpr int kSamples = 3, kLongestBatch = 32;
  constexpr double kBatchSeconds = 2e-3;
  const auto sample = [&](int runs) {
    runner.synchronize();
    const auto start = runner.now();
    for (int i = 0; i < runs; ++i) run();
    return runner.now()->seconds_since(*start) / runs;
  };
  run();  // Warm up: this builds index maps, packs the weight and fills the pool.
  double best = sample(1);
  const int runs = int(std::clamp<double>(kBatchSeconds / best, 1, kLongestBatch));
  for (int i = 1; i < kSamples; ++i) best = std::min(best, sample(runs));
  return best;
}

}  // namespace

ForcedTiling::ForcedTiling(int choice)
    : choice_(choice), outer_(std::exchange(forced_tiling, this)) {}

ForcedTiling::~ForcedTiling() { forced_tiling = outer_; }

std::optional<int> ForcedTiling::choice() {
  return forced_tiling != nullptr ? std::optional(forced_tiling->choice_) : std::nullopt;
}

const Tuner::Numbered& Tuner::numbered(const Program& program, int choice) const {
  return numbered_.get(choice, [&]() -> Numbered {
    backend::Backend& runner = backend(device_);
    const templates::EmittedKernel kernel =
        templates::emit(program, fusion_, runner.target(), choice);
    return {load(runner, kernel), kernel.choice == choice ? kernel.tiling.parameters : ""};
  });
}

const Routine* Tuner::choose(const Program& program, i64 rows, const Trial& trial) const {
  if (forced_tiling != nullptr) {
    const Numbered& forced = numbered(program, forced_tiling->choice_);
    if (!forced.shape.empty()) forced_tiling->shape_ = forced.shape;
    return &forced.routine;
  }
  if (config::tuning()) {
    const int size = int(std::bit_width(u64(rows)));
    return &tuned_.get(size, [&] { return find(program, size, trial); });
  }
  const int choice = by_class_[templates::row_class(program, fusion_)];
  return choice == planned_ ? nullptr : &numbered(program, choice).routine;
}

Routine Tuner::find(const Program& program, int size, const Trial& trial) const {
  backend::Backend& runner = backend(device_);
  std::vector<templates::EmittedKernel> candidates;
  std::vector<templates::KernelSource> sources;
  do {
    candidates.push_back(
        templates::emit(program, fusion_, runner.target(), int(candidates.size())));
    sources.push_back(candidates.back().source);
  } while (std::ssize(candidates) < candidates.front().choices);

  const cache::DiskEntry entry{backend::assemble(sources), runner.name(), str(size)};
  const std::optional<std::string> stored = entry.read(".tuned");
  for (std::size_t i = 0; i < candidates.size(); ++i) {
    if (stored == str(i)) return load(runner, candidates[i]);
  }

  std::vector<double> seconds;
  for (const templates::EmittedKernel& candidate : candidates) {
    const Routine routine = load(runner, candidate);
    seconds.push_back(time_of(runner, [&] { trial(routine); }));
  }
  const auto best = std::ranges::min_element(seconds) - seconds.begin();
  entry.write(".tuned", str(best));
  return load(runner, candidates[best]);
}

}  // namespace espalier::detail::runtime
