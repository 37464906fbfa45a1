// Depthwise convolutions on the CPU: kernels/cpu/depthwise.hpp. A thread takes a row at a time.
#include "templates/gemm.hpp"

namespace espalier::detail::templates {
namespace {

class CpuDepthwise final : public GemmTemplate {
 public:
  CpuDepthwise() : GemmTemplate(kAnyWidth, kAnyWidth) {}

 private:
  bool matches(const KernelSpec& spec) const override {
    return spec.anchor<GatherGemm>() && spec.anchor<GatherGemm>()->depthwise();
  }

  std::vector<Tiling> tilings(const KernelSpec& spec, KernelContext&) const override {
    const GatherGemm& gemm = *spec.anchor<GatherGemm>();
    const i64 padded = round_up(gemm.width, spec.target.lanes);
    const i64 rows = std::clamp<i64>((i64{1} << 20) / (padded * gemm.taps()), 16, 1024);
    const auto scratch = static_cast<std::size_t>(4 * padded + 8 * gemm.taps());
    return {{{.rows = rows, .scratch_bytes = scratch}, parameters(rows), {padded, 1}}};
  }

  KernelText write(const KernelSpec& spec, const Tiling& tiling,
                   KernelContext& code) const override {
    std::string members = gemm_members(spec, tiling.packing, code);
    members += prologue_member(code, spec.operand(0), spec.anchor<GatherGemm>()->source_width,
                               Hook::Extent::row);
    members += epilogue_member(code, Hook::Extent::row);
    return {"Depthwise", "cpu/depthwise.hpp", members};
  }
};

}  // namespace

const KernelTemplate& cpu_depthwise() { return *new CpuDepthwise; }

}  // namespace espalier::detail::templates
