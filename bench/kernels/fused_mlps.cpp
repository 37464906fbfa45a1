#include "fused_mlps.hpp"

#include <algorithm>
#include <cstdio>
#include <stdexcept>

#include "ptxas.hpp"

namespace bench {
namespace {

constexpr const char* kMlpHeading = R"(
kernel width  loaded  stored instructions accesses conflicts threads  shared blocks   sm_80   sm_90)";

constexpr const char* kMlpLegend = R"(
loaded, stored  bytes of global memory for each row, with the weights and the biases
instructions    PTX instructions for each row, once for each warp
accesses        requests to shared memory for each row; conflicts are its extra passes in all
threads, shared a block's threads, and its bytes of shared memory
blocks          how many of those a multiprocessor of sm_80 holds
sm_80, sm_90    registers per thread / bytes spilled, from ptxas

A joined kernel may not spill.)";

std::uint64_t resident_blocks(const StandinLaunch& launch, int registers) {
  constexpr std::uint64_t kRegisters = 64 << 10, kSharedBytes = 164 << 10, kReservedBytes = 1024;
  const std::uint64_t allotted = (registers + 7) / 8 * 8;
  return std::min(kRegisters / (allotted * launch.block[0]),
                  kSharedBytes / (launch.shared_bytes + kReservedBytes));
}

/// Prints the line of a statement that is one kernel, and returns whether that spills nothing.
bool report(const Standin& standin, const char* name, int width,
            const es::Lazy<es::SparseTensor>& statement) {
  const es::SparseTensor result = statement;
  const std::string source = es::source(statement);
  const Resources sm_80 = resources_of(source, 80), sm_90 = resources_of(source, 90);
  standin.reset();
  es::eval(statement);
  if (standin.launch_count() != 1) throw std::runtime_error(es::explain(statement));

  const StandinLaunch& launch = *standin.launch(0);
  const auto per_row = [&](std::uint64_t count) {
    return double(count) / double(result.feats().shape()[0]);
  };
  std::printf("%-6s %5d %7.0f %7.0f %12.0f %8.1f %9lu %7u %7lu %6lu %5d/%d %5d/%d\n", name, width,
              per_row(launch.loads.bytes), per_row(launch.stores.bytes),
              per_row(launch.instructions), per_row(launch.shared_accesses),
              launch.shared_conflicts, launch.block[0], launch.shared_bytes,
              resident_blocks(launch, sm_80.registers), sm_80.registers, sm_80.spill_bytes,
              sm_90.registers, sm_90.spill_bytes);
  std::fflush(stdout);
  return sm_80.spill_bytes + sm_90.spill_bytes == 0;
}

}  // namespace

bool report_fused_mlps(const Standin& standin, const es::Tensor& coords, bool joined_only) {
  std::puts(kMlpHeading);
  Operands random(coords, es::float16);
  bool within = true;
  for (const int width : {64, 128}) {
    const es::SparseTensor x = random.sparse(width), normed = random.sparse(width);
    const auto layer = [&](const auto& input, int in, int out) {
      return es::linear(input, random.dense({out, in}, 0.1f), random.dense({out}));
    };
    const auto hidden = es::silu(layer(normed, width, 4 * width));
    if (!joined_only) {
      report(standin, "up", width, hidden);
      report(standin, "down", width, x + layer(random.sparse(4 * width), 4 * width, width));
    }
    within = report(standin, "joined", width, x + layer(hidden, 4 * width, width)) && within;
  }
  std::puts(kMlpLegend);
  return within;
}

}  // namespace bench
