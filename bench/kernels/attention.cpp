#include "attention.hpp"

#include <cstdio>
#include <string>

#include "ptxas.hpp"

namespace bench {
namespace {

constexpr int kHeads = 2, kTokens = 256;
constexpr double kMaxConflicts = 0.1;

constexpr const char* kHeading = R"(
kernel    width dtype   launches  MMA work conflicts instructions   sm_80   sm_90)";

bool report(const Standin& standin, Operands& random, int head_size) {
  const es::VarLenTensor packed(random.dense({kTokens, 3, kHeads, head_size}), {kTokens});
  const auto qkv = packed.unbind(1);
  const auto statement = es::attention(qkv[0], qkv[1], qkv[2]);
  standin.reset();
  es::eval(statement);
  const StandinLaunch& launch = *standin.launch(0);
  const std::string source = es::source(statement);
  const Resources sm_80 = resources_of(source, 80), sm_90 = resources_of(source, 90);

  const double needed = 2. * kHeads * head_size * kTokens * kTokens;
  const double conflicts = double(launch.shared_conflicts) / double(launch.shared_accesses);
  std::string faults;
  if (packed.dtype() != es::float32 && conflicts > kMaxConflicts) faults += "  CONFLICTS";
  if (sm_80.spill_bytes + sm_90.spill_bytes > 0) faults += "  SPILLS";
  std::printf("attention %5d %-7s %8zu %8.3fx %8.1f%% %12lu %5d/%d %5d/%d%s\n", head_size,
              to_string(packed.dtype()).c_str(), standin.launch_count(),
              double(launch.mma_multiply_adds) / needed, 100 * conflicts, launch.instructions,
              sm_80.registers, sm_80.spill_bytes, sm_90.registers, sm_90.spill_bytes,
              faults.c_str());
  std::fflush(stdout);
  return faults.empty();
}

}  // namespace

bool report_attention(const Standin& standin, const es::Tensor& coords, bool limited_only) {
  std::puts(kHeading);
  bool within = true;
  for (const es::DType dtype : {es::float16, es::bfloat16, es::float32}) {
    if (limited_only && dtype != es::float16) continue;
    Operands random(coords, dtype);
    for (const int head_size : {64, 128}) within = report(standin, random, head_size) && within;
  }
  std::printf(
      "\nAttention is over %d heads of %d tokens in a packed qkv. It may not spill, and on tensor\n"
      "cores may have conflicts in %.0f%% of its accesses to shared memory.\n",
      kHeads, kTokens, 100 * kMaxConflicts);
  return within;
}

}  // namespace bench
