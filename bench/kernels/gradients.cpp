#include "gradients.hpp"

#include <cstdio>
#include <string>

#include "ops/product.hpp"
#include "ptxas.hpp"

namespace bench {
namespace {

bool report_weight_gradient(const Standin& standin, Operands& random, int width) {
  constexpr double kMostConflicts = 0.1;
  namespace detail = es::detail;
  namespace ir = detail::ir;
  const Statement layer = conv(random, width);
  const detail::Value product =
      detail::Access::lower(es::subm_conv(layer.input, layer.weight)).value;
  const detail::Value& rows = product->operands[0];
  const es::Lazy<es::Tensor> gradient(detail::make_term(
      {layer.weight.shape(), nullptr, layer.weight.device()},
      detail::weight_gradient(*product->as<ir::GatherGemm>(), rows, rows, layer.weight.device())));
  const double pairs =
      (layer.input.coordinate_set().neighbor_map(3).sources >= 0).sum().item<double>();
  standin.reset();
  es::eval(gradient);
  const StandinLaunch& launch = *standin.launch(0);
  const std::string source = es::source(gradient);
  const Resources sm_80 = resources_of(source, 80), sm_90 = resources_of(source, 90);

  const es::DType dtype = layer.input.dtype();
  const double conflicts = double(launch.shared_conflicts) / double(launch.shared_accesses);
  std::string faults;
  if (dtype != es::float32 && conflicts > kMostConflicts) faults += "  CONFLICTS";
  if (sm_80.spill_bytes + sm_90.spill_bytes > 0) faults += "  SPILLS";
  std::printf("weight_gradient %5d %-7s %8.3fx %8.1f%% %12lu %5d/%d %5d/%d%s\n", width,
              to_string(dtype).c_str(), double(launch.mma_multiply_adds) / (pairs * width * width),
              100 * conflicts, launch.instructions, sm_80.registers, sm_80.spill_bytes,
              sm_90.registers, sm_90.spill_bytes, faults.c_str());
  std::fflush(stdout);
  return faults.empty();
}

}  // namespace

bool report_weight_gradients(const Standin& standin, const es::Tensor& coords, bool limited_only) {
  std::puts("\nkernel          width dtype    MMA work conflicts instructions   sm_80   sm_90");
  bool within = true;
  for (const es::DType dtype : {es::float16, es::float32}) {
    Operands random(coords, dtype);
    for (const int width : {32, 64, 128}) {
      if (limited_only && (dtype != es::float16 || width == 64)) continue;
      within = report_weight_gradient(standin, random, width) && within;
    }
  }
  std::puts(
      "\nThe gradient of a 3x3x3 weight may not spill, and on tensor cores may have conflicts in\n"
      "10% of its accesses to shared memory.");
  return within;
}

}  // namespace bench
