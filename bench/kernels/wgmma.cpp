#include "wgmma.hpp"

#include <chrono>
#include <cstdio>
#include <functional>

#include "backend/backend.hpp"
#include "ptxas.hpp"
#include "runtime/dry_run.hpp"
#include "schedule/schedule.hpp"
#include "templates/emit.hpp"

namespace bench {
namespace {

namespace detail = es::detail;

constexpr detail::templates::Target kH100{.cuda = true,
                                          .architecture = 90,
                                          .multiprocessors = 132,
                                          .shared_bytes = 227 << 10,
                                          .wgmma = true};

/// Prints a line for each of the work's kernels that uses wgmma, of which there must be one.
bool report_work(const char* name, const std::function<void()>& work) {
  int kernels = 0, faults = 0;
  const detail::runtime::DryRun dry(kH100, [&](const detail::ir::Program& program) {
    for (const auto& fusion : detail::schedule::make_fusions(program, kH100)) {
      if (fusion.is_call(program)) continue;
      const auto kernel = detail::templates::emit(program, fusion, kH100);
      if (!kernel.source.architecture_specific) continue;
      const auto start = std::chrono::steady_clock::now();
      const Resources used = resources_of(detail::backend::assemble({kernel.source}), "90a");
      const std::chrono::duration<double> seconds = std::chrono::steady_clock::now() - start;
      std::printf("%-24s %-32.32s %9d %6d %9zu %8.1f%s\n", name, kernel.source.name.c_str(),
                  used.registers, used.spill_bytes, kernel.tiling.shape.scratch_bytes,
                  seconds.count(), used.warns ? "  PTXAS WARNS" : "");
      ++kernels;
      faults += used.spill_bytes > 0 || used.warns;
    }
    return false;
  });
  work();
  if (kernels == 0) std::printf("%-24s USES NO WGMMA\n", name);
  return kernels > 0 && faults == 0;
}

}  // namespace

bool report_wgmma(const es::Tensor& coords) {
  std::printf("\n%-24s %-32s %9s %6s %9s %8s\n", "sm_90a, float16", "kernel", "registers", "spills",
              "shared", "seconds");
  Operands random(coords, es::float16);
  bool within = true;
  for (const int width : {128, 256, 1024}) {
    const es::SparseTensor x = random.sparse(width);
    es::Tensor weight = random.dense({width, 3, 3, 3, width});
    const std::string name = "conv " + std::to_string(width);
    within &= report_work(
        name.c_str(), [&] { es::eval(x + es::silu(es::layer_norm(es::subm_conv(x, weight)))); });
    if (width != 256) continue;
    weight.requires_grad_();
    within &= report_work("conv 256, gradient", [&] { es::subm_conv(x, weight).backward(x); });
  }
  const es::SparseTensor x = random.sparse(1536);
  const es::Tensor up = random.dense({8192, 1536}), bias = random.dense({8192});
  within &=
      report_work("linear 1536 to 8192", [&] { es::eval(es::gelu_tanh(es::linear(x, up, bias))); });
  const es::SparseTensor q = x.reshape({12, 128});
  within &= report_work("attention 128", [&] { es::eval(es::attention(q, q, q)); });
  within &= report_work("with a norm and rope",
                        [&] { es::eval(es::attention(es::rope(es::rms_norm(q)), q, q)); });
  std::puts(
      "\nRegisters are those of a thread at the launch, and seconds are NVRTC's. No kernel may "
      "spill,\n"
      "and ptxas may not warn, as it does when it serialises wgmma.");
  return within;
}

}  // namespace bench
