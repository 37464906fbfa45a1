#include "runtime/plan.hpp"

#include <algorithm>
#include <shared_mutex>
#include <unordered_map>

#include "cpu/parallel.hpp"
#include "runtime/batch.hpp"
#include "runtime/devices.hpp"
#include "runtime/open_extents.hpp"
#include "runtime/tuner.hpp"
#include "runtime/user_errors.hpp"
#include "schedule/schedule.hpp"

namespace espalier::detail::runtime {
namespace {

/// The cache is cleared when its plans have more steps than this in total, and also when a device
/// drops its kernel table.
constexpr std::size_t kMaxCachedSteps = 1 << 20;

/// Compiles each distinct kernel once, in parallel. Identical layers have identical kernels, and a
/// thread that was given a duplicate would only wait for the thread that is compiling it.
void compile_distinct(backend::Backend& runner,
                      const std::vector<templates::EmittedKernel>& kernels) {
  backend::Backend::Sources sources;
  for (const templates::EmittedKernel& kernel : kernels) {
    if (!kernel.source.text.empty()) sources.push_back(&kernel.source);
  }
  sources = runner.prepare(std::move(sources));
  cpu::parallel_for(std::ssize(sources), [&](i64 index) { runner.kernel(*sources[index]); });
}

Plan make_plan(const Program& program, Device device) {
  backend::Backend& runner = backend(device);
  const templates::Target target = runner.target();
  const std::vector<codegen::Fusion> fusions =
      schedule::make_fusions(program, target, find_open_extents(program, device));
  Plan plan{{program.key.begin(), program.key.end()}, device, {}};
  plan.launches.resize(fusions.size());
  plan.stored.resize(program.steps.size());
  std::vector<templates::EmittedKernel> kernels(fusions.size());
  cpu::parallel_for(std::ssize(fusions), [&](i64 index) {
    if (!fusions[index].is_call(program))
      kernels[index] = templates::emit(program, fusions[index], target);
  });
  try {
    compile_distinct(runner, kernels);
  } catch (const CompileError& error) {
    blame_custom_op(program, error);
    throw;
  }
  for (std::size_t index = 0; index < fusions.size(); ++index) {
    const templates::EmittedKernel& emitted = kernels[index];
    const codegen::Fusion::Result& first = fusions[index].leader();
    for (const codegen::Fusion::Result& result : fusions[index].results)
      plan.stored[result.step] = true;
    if (fusions[index].is_call(program)) {
      plan.launches[index] = {.first_result = first.step, .calls = true};
      continue;
    }
    plan.launches[index] = {
        load(runner, emitted),
        emitted.choices > 1 ? std::make_shared<Tuner>(fusions[index], device, emitted) : nullptr,
        emitted.batches ? std::make_shared<BatchKernel>(fusions[index]) : nullptr, first.step,
        std::max<i64>(first.width, 1)};
  }

  std::vector<bool> needed(program.steps.size());
  for (const Output& output : program.outputs) needed[output.step] = true;
  for (i64 index = std::ssize(fusions) - 1; index >= 0; --index) {
    for (const int step : fusions[index].loaded) {
      if (!needed[step]) plan.launches[index].frees.push_back(step);
      needed[step] = true;
    }
  }
  return plan;
}

struct PlanCache {
  Short<std::shared_mutex> mutex;
  std::unordered_map<u64, std::shared_ptr<const Plan>> plans;
  std::size_t steps = 0;
  /// For each device, `KernelTable::generation` at the time that it last added a plan.
  std::unordered_map<int, unsigned> generations;

  static u64 hash_of(const Program& program, Device device) {
    return program.key_hash() + device.index();
  }

  std::shared_ptr<const Plan> find(const Program& program, Device device) {
    const std::shared_lock lock(mutex);
    const auto found = plans.find(hash_of(program, device));
    const bool equal = found != plans.end() && found->second->device == device &&
                       std::ranges::equal(found->second->key, program.key);
    return equal ? found->second : nullptr;
  }
};

PlanCache& plan_cache() {
  return never_destroyed([] { return new PlanCache; });
}

}  // namespace

Routine load(backend::Backend& runner, const templates::EmittedKernel& emitted) {
  return {runner.kernel(emitted.source),
          emitted.tiling.shape,
          emitted.bindings,
          emitted.argument_bytes,
          emitted.packings,
          emitted.tiling.split,
          emitted.source.name};
}

std::shared_ptr<const Plan> plan_for(const Program& program, Device device) {
  PlanCache& cache = plan_cache();
  if (auto known = cache.find(program, device)) return known;
  auto plan = std::make_shared<const Plan>(make_plan(program, device));
  const unsigned generation = backend(device).kernels().generation();
  decltype(cache.plans) dropped;  // Freed after unlocking, since unloading is slow.
  const std::lock_guard lock(cache.mutex);
  const bool outdated = std::exchange(cache.generations[device.index()], generation) != generation;
  if ((cache.steps += program.steps.size()) > kMaxCachedSteps || outdated) {
    dropped.swap(cache.plans);
    cache.steps = program.steps.size();
  }
  return cache.plans[PlanCache::hash_of(program, device)] = plan;
}

std::size_t count_kernels(std::span<const Request> requests, Device device) {
  const Program program(requests, std::pmr::new_delete_resource());
  if (const auto known = plan_cache().find(program, device)) return known->launches.size();
  return schedule::make_fusions(program, backend(device).target()).size();
}

}  // namespace espalier::detail::runtime
