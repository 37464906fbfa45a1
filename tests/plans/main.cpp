// espalier-plans [--update]: compares what `explain` says of each model with its golden file.
//
// No device is needed. Only the statements that decide coordinates are run, on the CPU.
#include <algorithm>
#include <fstream>
#include <iostream>
#include <sstream>

#include "core/text.hpp"
#include "geometry.hpp"
#include "models.hpp"
#include "runtime/dry_run.hpp"
#include "runtime/execute.hpp"

namespace {

namespace es = espalier;
using es::detail::str;
using es::detail::ir::Program;
using es::detail::runtime::DryRun;
using es::detail::templates::Target;

struct Column {
  const char* name;
  es::DType dtype;
  Target target;
};

constexpr std::array kColumns{
    Column{"cpu", es::float32, {.lanes = 16, .registers = 32}},
    Column{"sm_80", es::float16, es::detail::templates::kCudaTarget},
    Column{"sm_90",
           es::float16,
           {.cuda = true, .architecture = 90, .multiprocessors = 132, .shared_bytes = 227 << 10}}};

/// Whether a statement has a result of at least `size` elements that cannot decide coordinates.
bool has_features(const Program& program, std::int64_t size) {
  return std::ranges::any_of(program.outputs, [&](const auto& output) {
    const es::detail::ir::Node& node = program.node(output.step);
    return is_floating(node.dtype) && node.size >= size;
  });
}

/// Each distinct statement of a warm run, with the number of times that it ran.
std::string record(const bench::Workload& model, const Column& column) {
  std::vector<std::pair<std::string, int>> statements;
  int kernels = 0;
  const auto note = [&](const Program& program) {
    const std::string text = es::detail::runtime::explain(program, column.target, column.name);
    kernels += std::stoi(text);
    const auto found = std::ranges::find(statements, text, &std::pair<std::string, int>::first);
    ++(found != statements.end() ? *found : statements.emplace_back(text, 0)).second;
    return !has_features(program, 1);
  };

  const DryRun preparing(column.target,
                         [](const Program& program) { return !has_features(program, 1 << 19); });
  bench::Operands random(bench::surfaces(16), column.dtype);
  const bench::Job job = model.prepare(random);
  for (int run = 0; run < 2; ++run) {
    statements.clear();
    kernels = 0;
    const DryRun recording(column.target, note);
    job();
  }
  std::string text = str(kernels, " kernels in all\n");
  for (const auto& [statement, times] : statements) {
    text += str(times > 1 ? str(times, " times: ") : "", statement);
  }
  return text;
}

std::string record(const bench::Workload& model) {
  std::string text = str(model.work, "\n"), previous;
  for (const Column& column : kColumns) {
    std::string plan = record(model, column);
    for (std::size_t at; (at = plan.find(str(" on ", column.name))) != std::string::npos;) {
      plan.erase(at, str(" on ", column.name).size());
    }
    text += str("\n== ", column.name, ": ", plan == previous ? "the same\n" : plan);
    previous = plan;
  }
  return text;
}

}  // namespace

int main(int argc, char** argv) try {
  const bool update = argc > 1 && std::string_view(argv[1]) == "--update";
  int failures = 0;
  for (const bench::Workload& model : plans::models()) {
    const std::string path = str(GOLDEN "/", model.name, ".txt"), text = record(model);
    if (update) std::ofstream(path) << text;
    std::ostringstream golden;
    golden << std::ifstream(path).rdbuf();
    if (golden.view() == text) continue;
    ++failures;
    std::cout << "The kernels differ from " << path << ". They are now:\n" << text << '\n';
  }
  if (failures > 0) std::cout << "If that is intended, run espalier-plans --update.\n";
  return failures > 0 ? 1 : 0;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
