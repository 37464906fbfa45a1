#include "costs.hpp"

#include <algorithm>
#include <deque>
#include <map>
#include <nlohmann/json.hpp>
#include <stdexcept>

#include "runtime/devices.hpp"
#include "runtime/execute.hpp"
#include "runtime/plan.hpp"

namespace bench {
namespace {

namespace detail = es::detail;
namespace ir = detail::ir;

struct Arithmetic {
  double flops = 0;
  bool half = false;
};

/// Only the taps that are present count.
double product_flops(const ir::GatherGemm& product, std::int64_t rows) {
  double pairs = double(rows);
  if (product.rows && product.rows->tables().sources) {
    const detail::Buffer& table = *product.rows->tables().sources;
    const auto sources =
        detail::runtime::download<int>(table, std::int64_t(table.bytes / sizeof(int)));
    pairs = double(std::ranges::count_if(sources, [](int source) { return source >= 0; }));
    // Each row of a segment reads a part of the table. It is taken to be as full as the whole.
    if (product.rows->kind == ir::Relation::Kind::segments)
      pairs *= double(rows * product.rows->span) / double(sources.size());
  }
  return 2 * pairs * double(product.width * product.source_width) / double(product.groups);
}

std::vector<int> lengths_of(const ir::RowRanges& runs) {
  if (!runs.offsets) return std::vector<int>(runs.count, int(runs.length));
  std::vector<int> lengths = detail::runtime::download<int>(*runs.offsets, runs.count + 1);
  for (std::int64_t run = 0; run < runs.count; ++run)
    lengths[run] = lengths[run + 1] - lengths[run];
  return lengths;
}

/// A backward pass counts the two products that it cannot do without, and not the scores that it
/// computes again.
double attention_flops(const ir::Attend& node) {
  const std::vector<int> queries = lengths_of(node.queries), keys = lengths_of(node.keys);
  const std::vector<int> partners =
      node.partners ? detail::runtime::download<int>(*node.partners, node.queries.count)
                    : std::vector<int>();
  double scores = 0;
  for (int run = 0; run < node.queries.count; ++run) {
    const int other = node.partners ? partners[run] : run;
    if (other >= 0) scores += double(queries[run]) * keys[other];
  }
  return (node.causal ? 1 : 2) * scores * double(node.heads * (node.head_dim + node.width));
}

Arithmetic arithmetic_of(const ir::Program& program, const detail::runtime::Routine& routine) {
  Arithmetic total;
  for (const auto& [kind, step, index, offset] : routine.bindings) {
    const ir::Node& node = program.node(step);
    if (kind->name == "weight") {
      const ir::GatherGemm& product = *node.as<ir::GatherGemm>();
      total.flops += product_flops(product, node.size / product.width);
    } else if (kind->name == "count") {
      total.flops +=
          product_flops(node.as<ir::WeightGrad>()->gemm, node.as<ir::WeightGrad>()->count);
    } else if (kind->name == "sequences") {
      total.flops += attention_flops(*node.as<ir::Attend>());
    } else {
      continue;
    }
    total.half |= es::size_of(program.node(program.steps[step].operands[0]).dtype) == 2;
  }
  return total;
}

}  // namespace

std::string launches_as_json(Rotation& rotation, int turns) {
  // Counting waits for the device, so it has a run of its own.
  std::map<std::string, std::deque<Arithmetic>> counted;
  {
    const detail::runtime::LaunchObserver observer(
        [&](const ir::Program& program, const detail::runtime::Routine& routine) {
          counted[routine.name].push_back(arithmetic_of(program, routine));
        });
    rotation.run_one();
  }

  if (turns > 1) rotation.delay_device();
  es::Profile profile;
  for (int turn = 0; turn < turns; ++turn) rotation.run_one();
  profile.stop();
  const std::vector<es::KernelEvent> events = profile.events();
  if (events.size() % turns != 0) throw std::runtime_error("runs differ in their launches");

  nlohmann::json launches = nlohmann::json::array();
  const std::size_t each = events.size() / turns;
  for (std::size_t launch = 0; launch < each; ++launch) {
    std::vector<double> times(turns);
    for (int turn = 0; turn < turns; ++turn) times[turn] = events[turn * each + launch].duration;
    std::ranges::sort(times);
    std::deque<Arithmetic>& known = counted[events[launch].name];
    const Arithmetic arithmetic = known.empty() ? Arithmetic{} : known.front();
    if (!known.empty()) known.pop_front();
    launches.push_back({{"kernel", events[launch].name},
                        {"ms", 1e3 * times[turns / 2]},
                        {"bytes", events[launch].bytes},
                        {"flops", arithmetic.flops},
                        {"half", arithmetic.half}});
  }
  return launches.dump();
}

}  // namespace bench
