#include "timing.hpp"

#include <algorithm>

#include "cuda/driver.hpp"
#include "runtime/devices.hpp"

namespace bench {
namespace {

/// 0 for the CPU, whose peers are timed on one set of operands.
std::size_t cache_to_outgrow(es::Device device) {
  if (device.is_cpu()) return 0;
  constexpr int kL2Bytes = 38;
  const es::detail::cuda::Driver& api = es::detail::cuda::driver();
  int gpu = 0, bytes = 0;
  api.check(api.device(&gpu, device.index()), "opening the GPU");
  api.check(api.device_attribute(&bytes, kL2Bytes, gpu), "querying the GPU");
  return bytes;
}

}  // namespace

Rotation::Rotation(const Workload& workload, Operands& random, int most)
    : device_(random.coords().device()) {
  const std::size_t enough = random.bytes_drawn() + 2 * cache_to_outgrow(device_);
  do {
    jobs_.push_back(workload.prepare(random));
    results_.push_back(jobs_.back()());
    es::Safetensors named = random.take_named();
    if (jobs_.size() > 1 || named.tensors.empty()) continue;
    named.tensors["result"] = results_.back().front();
    first_case_ = std::move(named);
  } while (random.bytes_drawn() < enough && std::ssize(jobs_) < most);
  es::synchronize(device_);
}

void Rotation::run_one() {
  results_[next_].clear();
  results_[next_] = jobs_[next_]();
  next_ = (next_ + 1) % jobs_.size();
}

void Rotation::delay_device() const {
  constexpr std::size_t kInts = 64 << 20;
  if (device_.is_cpu()) return;
  es::detail::backend::Backend& runner = es::detail::runtime::backend(device_);
  const es::detail::BufferPtr filler = runner.allocate(kInts * sizeof(int));
  for (int pass = 0; pass < 100; ++pass) runner.fill(filler->as<int>(), 0, kInts);
}

double Rotation::seconds() {
  es::detail::backend::Backend& clock = es::detail::runtime::backend(device_);
  // An idle GPU would count the host's delay before the first launch.
  for (std::size_t run = 0; device_.is_cuda() && run < jobs_.size(); ++run) run_one();
  const auto start = clock.now();
  for (std::size_t run = 0; run < jobs_.size(); ++run) run_one();
  return clock.now()->seconds_since(*start) / double(jobs_.size());
}

double Rotation::median_seconds(int turns) {
  seconds();
  std::vector<double> times(turns);
  for (double& time : times) time = seconds();
  std::ranges::sort(times);
  return times[times.size() / 2];
}

}  // namespace bench
