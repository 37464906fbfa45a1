// The list of the built-in kernel templates.
#include "core/memo.hpp"
#include "templates/kernel_template.hpp"

namespace espalier::detail::templates {

// Each is defined in the file of its name.
const KernelTemplate& call_template();
const KernelTemplate& cpu_attention();
const KernelTemplate& cpu_depthwise();
const KernelTemplate& cpu_gather_gemm();
const KernelTemplate& cpu_linear();
const KernelTemplate& cpu_rows();
const KernelTemplate& cpu_weight_grad();
const KernelTemplate& cuda_attention();
const KernelTemplate& cuda_attention_gradients();
const KernelTemplate& cuda_depthwise();
const KernelTemplate& cuda_fused_mlp();
const KernelTemplate& cuda_gather_gemm();
const KernelTemplate& cuda_rows();
const KernelTemplate& cuda_weight_grad();
const KernelTemplate& sm90_attention();
const KernelTemplate& sm90_gather_gemm();
const KernelTemplate& sm90_weight_grad();

namespace {

std::vector<const KernelTemplate*>& registered(bool cuda) {
  struct Registry {
    // Special cases come before the general template that they improve on.
    std::vector<const KernelTemplate*> for_cpu{
        &cpu_rows(),        &cpu_depthwise(), &cpu_linear(),   &cpu_gather_gemm(),
        &cpu_weight_grad(), &cpu_attention(), &call_template()};
    std::vector<const KernelTemplate*> for_cuda{
        &cuda_rows(),        &cuda_depthwise(),           &cuda_fused_mlp(),   &sm90_gather_gemm(),
        &cuda_gather_gemm(), &sm90_weight_grad(),         &cuda_weight_grad(), &sm90_attention(),
        &cuda_attention(),   &cuda_attention_gradients(), &call_template()};
  };
  Registry& all = never_destroyed([] { return new Registry; });
  return cuda ? all.for_cuda : all.for_cpu;
}

}  // namespace

std::span<const KernelTemplate* const> templates_for(const Target& target) {
  return registered(target.cuda);
}

const KernelTemplate* find_template(const KernelSpec& spec) {
  for (const KernelTemplate* each : templates_for(spec.target)) {
    if (each->matches(spec)) return each;
  }
  return nullptr;
}

void add_template(const KernelTemplate& added, bool cuda) {
  registered(cuda).insert(registered(cuda).begin(), &added);
}

Style style_of(const Target& target) {
  // NVRTC has no switch that makes signed overflow wrap.
  if (target.cuda) return {.vector_bytes = 16, .aligned_vectors = true, .has_half_math = true};
  return {.lanes = target.lanes,
          .register_floats = i64{target.lanes} * target.registers,
          .manages_cache = true,
          .interleaves_vectors = true,
          .tiles_blocks = true,
          .signed_overflow_wraps = true};
}

}  // namespace espalier::detail::templates
