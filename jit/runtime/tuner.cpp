#include "runtime/tuner.hpp"

#include <algorithm>
#include <chrono>

#include "cache/disk_cache.hpp"
#include "core/text.hpp"
#include "runtime/devices.hpp"

namespace espalier::detail {
namespace {

/// Seconds for one run. Short runs are queued in batches, so that the wait adds little.
double time_of(Backend& runner, const std::function<void()>& run) {
  constexpr int kSamples = 3, kLongestBatch = 32;
  constexpr double kBatchSeconds = 2e-3;
  const auto sample = [&](int runs) {
    runner.synchronize();
    const auto start = std::chrono::steady_clock::now();
    for (int i = 0; i < runs; ++i) run();
    runner.synchronize();
    return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count() / runs;
  };
  run();  // This one builds maps, packs the weight and fills the pool.
  double best = sample(1);
  const int runs = int(std::clamp<double>(kBatchSeconds / best, 1, kLongestBatch));
  for (int i = 1; i < kSamples; ++i) best = std::min(best, sample(runs));
  return best;
}

}  // namespace

const Routine& Tuner::choose(const Program& program, i64 rows, const Trial& trial) const {
  const int size = int(std::bit_width(u64(rows)));
  return chosen_.get(size, [&] { return find(program, size, trial); });
}

Routine Tuner::find(const Program& program, int size, const Trial& trial) const {
  Backend& runner = backend(device_);
  std::vector<EmittedKernel> candidates;
  std::vector<KernelSource> sources;
  do {
    candidates.push_back(emit(program, fusion_, runner.target(), int(candidates.size())));
    sources.push_back(candidates.back().source);
  } while (std::ssize(candidates) < candidates.front().choices);

  const CacheEntry entry{assemble(sources), runner.name(), str(size)};
  const std::optional<std::string> stored = entry.read(".tuned");
  for (std::size_t i = 0; i < candidates.size(); ++i) {
    if (stored == str(i)) return load(runner, candidates[i]);
  }

  std::vector<double> seconds;
  for (const EmittedKernel& candidate : candidates) {
    const Routine routine = load(runner, candidate);
    seconds.push_back(time_of(runner, [&] { trial(routine); }));
  }
  const auto best = std::ranges::min_element(seconds) - seconds.begin();
  entry.write(".tuned", str(best));
  return load(runner, candidates[best]);
}

}  // namespace espalier::detail
