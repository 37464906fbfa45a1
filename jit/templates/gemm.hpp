// What the templates of convolutions and linear layers share, on both targets.
#pragma once

#include "templates/hooks.hpp"

namespace espalier::detail::templates {

/// Its anchor is a GatherGemm.
class GemmTemplate : public KernelTemplate {
 public:
  /// The most columns that a block holds whole: of the result, and of a source row.
  GemmTemplate(i64 widest_result, i64 widest_source)
      : widest_result_(widest_result), widest_source_(widest_source) {}

  OperandUse operand(const KernelSpec& spec, int index) const override;
  ResultUse result(const KernelSpec& spec) const override;
  /// A dense GEMM takes the product of a sparse matrix with short rows as its prologue.
  Chained chain(const Chain& chain) const override;
  bool takes_open_extents(const KernelSpec& spec) const override;

 private:
  i64 widest_result_, widest_source_;
};

/// `dtype` if the target has tensor cores or instructions that multiply it, or else float32.
DType product_type(const Target& target, DType dtype);

/// The type in which the GEMM `step` multiplies: the half type of both operands, if the target has
/// tensor cores or instructions for it, or else float32. Integers are multiplied as the source has
/// them, by an int8 weight.
DType operand_type(const Program& program, int step, const Target& target);

/// Whether operands of that type are rounded to TF32, for tensor cores.
inline bool uses_tf32(const GatherGemm& gemm, DType operands, const Target& target) {
  return gemm.tf32 && operands == float32 && target.architecture >= 80 && !gemm.depthwise();
}

/// A band is a few adjacent groups of a grouped convolution, which are multiplied as one
/// block-diagonal matrix. This returns as many bands as can each have the least widths, in
/// multiples of `step`.
i64 count_bands(const GatherGemm& gemm, i64 least_in, i64 least_out, i64 step);

/// The groups that a kernel must keep apart within each band. Integers have no NaN, so a zero
/// weight is enough for them.
inline i64 groups_in_band(const GatherGemm& gemm, i64 bands, DType operands) {
  return is_floating(operands) ? gemm.groups / bands : 1;
}

/// The members that describe the anchor: its sizes, its tables and its packed weight. The source's
/// rows are copied with no prologue if they are stored in the operands' type, in a multiple of
/// `copy_bytes`.
std::string gemm_members(const KernelSpec& spec, const Packing& packing, KernelContext& code,
                         i64 copy_bytes = 1);

}  // namespace espalier::detail::templates
