#include "launches.hpp"

#include <algorithm>
#include <array>
#include <cstdio>
#include <cstring>
#include <stdexcept>
#include <string>
#include <vector>

#include "geometry.hpp"
#include "single_ops.hpp"
#include "workloads.hpp"

namespace bench {
namespace {

constexpr int kSide = 24;
constexpr double kMostConflicts = 0.1;
/// The keys decide which counters a radix sort touches, so no layout avoids its conflicts.
constexpr double kMostConflictsInSort = 1.5;

constexpr const char* kLaunchHeading = R"(
workload       kernel                               blocks instructions    depth  sectors conflicts)";

constexpr const char* kLaunchLegend = R"(
instructions  PTX instructions for each voxel, once for each warp
depth         the same for each warp; a GPU cannot hide the latency of a few long ones
sectors       bytes of all the sectors that global requests touch, for each voxel)";

struct Cost {
  double instructions = 0, depth = 0, sectors = 0;
};

/// The most that a workload's launches may cost: their total, and the greatest depth.
struct Limit {
  std::string workload;
  Cost most;
};

const std::vector<Limit> kLimits{
    {"neighbor_map", {110, 700, 3000}}, {"down_up", {60, 520, 500}},
    {"spmm", {220, 880, 3200}},         {"windows", {660, 600, 1800}},
    {"sum_of_rows", {48, 400, 300}},    {"cross_entropy", {120, 600, 200}},
};

/// In no order within each item, so that there is something to sort.
es::Tensor shuffled(const es::Tensor& coords) {
  using Voxel = std::array<int, 4>;
  std::vector<int> values = coords.to_vector<int>();
  std::vector<Voxel> voxels(values.size() / 4);
  std::memcpy(voxels.data(), values.data(), coords.nbytes());
  std::ranges::shuffle(voxels, std::mt19937(1));
  std::ranges::stable_sort(voxels, {}, [](const Voxel& voxel) { return voxel[0]; });
  std::memcpy(values.data(), voxels.data(), coords.nbytes());
  return {values, coords.shape()};
}

Job job_of(const std::string& name, Operands& random) {
  for (const auto* list : {&workloads(), &large_workloads(), &single_ops()}) {
    const auto found = std::ranges::find(*list, name, &Workload::name);
    if (found != list->end()) return found->prepare(random);
  }
  throw std::invalid_argument("there is no workload " + name);
}

void print_cost(const std::string& workload, const char* kernel, const std::string& blocks,
                const Cost& cost) {
  std::printf("%-14s %-36.36s %6s %12.1f %8.0f %8.0f", workload.c_str(), kernel, blocks.c_str(),
              cost.instructions, cost.depth, cost.sectors);
}

bool report(const Standin& standin, const std::string& name, Operands& random, const Cost* most) {
  const Job job = job_of(name, random);
  job();
  standin.reset();
  job();

  const double voxels = double(random.coords().shape()[0]);
  Cost total;
  bool within = true;
  for (std::size_t i = 0; i < standin.launch_count(); ++i) {
    const StandinLaunch& launch = *standin.launch(i);
    const double instructions = double(launch.instructions);
    const double sectors =
        double(launch.loads.sectors + launch.stores.sectors + launch.atomics.sectors);
    const Cost cost{instructions / voxels, instructions * 32 / launch.grid[0] / launch.block[0],
                    32 * sectors / voxels};
    const double conflicts =
        double(launch.shared_conflicts) / std::max(double(launch.shared_accesses), 1.);
    print_cost(name, launch.kernel, std::to_string(launch.grid[0]), cost);
    const double allowed =
        std::string(launch.kernel) == "es_SortByDigit" ? kMostConflictsInSort : kMostConflicts;
    std::printf(" %8.1f%%%s\n", 100 * conflicts, conflicts > allowed ? "  CONFLICTS" : "");
    within = within && conflicts <= allowed;
    total = {total.instructions + cost.instructions, std::max(total.depth, cost.depth),
             total.sectors + cost.sectors};
  }
  print_cost(name, "all", "", total);
  if (most != nullptr) {
    const bool cheap = total.instructions <= most->instructions && total.depth <= most->depth &&
                       total.sectors <= most->sectors;
    std::puts("");
    print_cost(name, "limit", "", *most);
    if (!cheap) std::printf("  TOO COSTLY");
    within = within && cheap;
  }
  std::puts("");
  std::fflush(stdout);
  return within;
}

}  // namespace

bool report_launches(const Standin& standin, bool limited_only) {
  Operands random(shuffled(surfaces(kSide)).cuda(), es::float16);
  std::puts(kLaunchHeading);
  bool within = true;
  for (const Limit& limit : kLimits) {
    within = report(standin, limit.workload, random, &limit.most) && within;
  }
  if (!limited_only) {
    report(standin, "convnext_train", random, nullptr);
    for (const Workload& op : single_ops()) report(standin, op.name, random, nullptr);
  }
  std::printf("%s\n\nThese are in float16, on %ld shuffled voxels whatever the data.\n",
              kLaunchLegend, random.coords().shape()[0]);
  return within;
}

}  // namespace bench
