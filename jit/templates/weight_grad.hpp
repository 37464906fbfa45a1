// What the kernels of a weight's gradient share, on both targets.
#pragma once

#include "templates/gemm.hpp"

namespace espalier::detail::templates {

/// A block's part of the weight. See `WeightGradTiles` in kernels/weight_grad.hpp.
struct WeightGradTile {
  i64 outs, ins, taps, alignment;

  /// The most tiles across the inputs that one tile of outputs needs.
  i64 across(const GatherGemm& gemm) const;
  /// The blocks that cover the weight.
  i64 blocks(const GatherGemm& gemm) const;
  std::string type(const KernelSpec& spec) const;
};

/// Its anchor is a WeightGrad.
class WeightGradTemplate : public KernelTemplate {
 public:
  /// `widest_tile` is the most columns of either operand that one block takes.
  explicit WeightGradTemplate(i64 widest_tile) : widest_tile_(widest_tile) {}

  bool matches(const KernelSpec& spec) const override { return spec.anchor<WeightGrad>(); }
  OperandUse operand(const KernelSpec& spec, int index) const override;
  ResultUse result(const KernelSpec& spec) const override;
  bool takes_open_extents(const KernelSpec& spec) const override {
    return spec.anchor<WeightGrad>()->gemm.dense();
  }

 protected:
  /// The type that both operands are multiplied in.
  static DType multiplied_in(const KernelSpec& spec);
  /// `Statement`'s members. Each operand is a struct.
  static std::string members(const KernelSpec& spec, KernelContext& code);

  const i64 widest_tile_;
};

}  // namespace espalier::detail::templates
