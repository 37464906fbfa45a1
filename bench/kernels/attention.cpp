#include "attention.hpp"

#include <cstdio>
#include <string>
#include <vector>

#include "autograd/attention.hpp"
#include "ptxas.hpp"

namespace bench {
namespace {

constexpr int kHeads = 2, kTokens = 256;
constexpr double kMaxAttentionConflicts = 0.1;

constexpr const char* kAttentionHeading = R"(
kernel         width dtype   launches  MMA work conflicts instructions   sm_80   sm_90)";

using LazyGradients = std::vector<es::Lazy<es::Tensor>>;

/// The gradients of the operands of `forward`, from a stored result that is also its own gradient.
template <class Forward>
LazyGradients gradients_of(const Forward& forward, const es::Tensor& result) {
  namespace detail = es::detail;
  namespace ir = detail::ir;
  const detail::Value node = detail::Access::lower(forward).value;
  const detail::Term& stored = detail::Access::term(result);
  LazyGradients gradients;
  for (const detail::Value& value :
       detail::attention_gradients(*node->as<ir::Attend>(), node->operands[0], node->operands[1],
                                   node->operands[2], stored.value, stored.value)
           .of_qkv) {
    const es::Lazy<es::Tensor> wide(
        detail::make_term({result.shape(), nullptr, result.device(), value->dtype}, value));
    gradients.push_back(wide.to(result.dtype()));
  }
  return gradients;
}

/// Prints a line for the last kernel that `results` need, which multiplies `products` matrices.
template <class... Results>
bool report_pass(const Standin& standin, const char* name, int products, const es::Tensor& like,
                 const Results&... results) {
  standin.reset();
  es::eval(results...);
  const StandinLaunch& launch = *standin.launch(standin.launch_count() - 1);
  const std::string source = es::source(results...);
  const Resources sm_80 = resources_of(source, 80), sm_90 = resources_of(source, 90);

  const double needed = double(products) * double(like.numel()) * kTokens;
  const double conflicts = double(launch.shared_conflicts) / double(launch.shared_accesses);
  std::string faults;
  if (like.dtype() != es::float32 && conflicts > kMaxAttentionConflicts) faults += "  CONFLICTS";
  if (sm_80.spill_bytes + sm_90.spill_bytes > 0) faults += "  SPILLS";
  std::printf("%-14s %5ld %-7s %8zu %8.3fx %8.1f%% %12lu %5d/%d %5d/%d%s\n", name, like.shape()[-1],
              to_string(like.dtype()).c_str(), standin.launch_count(),
              double(launch.mma_multiply_adds) / needed, 100 * conflicts, launch.instructions,
              sm_80.registers, sm_80.spill_bytes, sm_90.registers, sm_90.spill_bytes,
              faults.c_str());
  std::fflush(stdout);
  return faults.empty();
}

bool report(const Standin& standin, Operands& random, int head_size, bool all_passes) {
  const es::VarLenTensor packed(random.dense({kTokens, 3, kHeads, head_size}), {kTokens});
  const auto qkv = packed.unbind(1);
  const auto forward = es::attention(qkv[0], qkv[1], qkv[2]);
  const es::Tensor result = random.dense({kTokens, kHeads, head_size});
  const LazyGradients gradients = gradients_of(forward, result);
  bool within = true;
  if (all_passes) {
    within = report_pass(standin, "attention", 2, result, forward);
    within = report_pass(standin, "attention_dq", 3, result, gradients[0]) && within;
  }
  return report_pass(standin, "attention_dkv", 4, result, gradients[0], gradients[1],
                     gradients[2]) &&
         within;
}

}  // namespace

bool report_attention(const Standin& standin, const es::Tensor& coords, bool limited_only) {
  std::puts(kAttentionHeading);
  bool within = true;
  for (const es::DType dtype : {es::float16, es::bfloat16, es::float32}) {
    if (limited_only && dtype != es::float16) continue;
    Operands random(coords, dtype);
    for (const int head_size : {64, 128, 256}) {
      within = report(standin, random, head_size, !limited_only || head_size < 256) && within;
    }
  }
  std::printf(
      "\nAttention is over %d heads of %d tokens in a packed qkv. It may not spill, and on tensor\n"
      "cores may have conflicts in %.0f%% of its accesses to shared memory.\n",
      kHeads, kTokens, 100 * kMaxAttentionConflicts);
  return within;
}

}  // namespace bench
