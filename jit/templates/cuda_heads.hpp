// How the GPU's attention kernels load their operands: by async copies where an operand lies in
// memory as it is multiplied, and otherwise through its prologue.
#pragma once

#include "kernels/cuda/shared_memory.hpp"
#include "templates/attention.hpp"

namespace espalier::detail::templates {

class CudaAttentionTemplate : public AttentionTemplate {
 protected:
  /// The body of a function that finds 16 bytes of the operand in memory. Absent unless the operand
  /// is stored in its multiplied type, or is a view of something that is.
  static std::optional<std::string> locator(const KernelSpec& spec, KernelContext& code,
                                            const HeadOperand& operand);

  /// `epilogue_width` is that of the rows that the epilogue passes over.
  KernelText text_of(const KernelSpec& spec, KernelContext& code, std::string template_name,
                     std::string file, i64 epilogue_width) const;

  /// The launch of blocks that each take `rows` own rows of one head.
  static LaunchShape launch_of(const KernelSpec& spec, i64 rows, i64 warps, i64 bytes);

 private:
  std::string operand_members(const KernelSpec& spec, KernelContext& code,
                              const HeadOperand& operand) const override;
};

class CudaForwardAttentionTemplate : public CudaAttentionTemplate {
 public:
  bool matches(const KernelSpec& spec) const override {
    return spec.anchor<Attend>() && spec.anchor<Attend>()->pass == Attend::Pass::forward;
  }

  OperandUse operand(const KernelSpec& spec, int index) const override {
    OperandUse use = AttentionTemplate::operand(spec, index);
    if (index == 0 || spec.anchor<Attend>()->windowed()) return use;
    // A block has 128 queries, and a sequence is taken to have 4,096. A prologue also keeps the
    // next tile from being copied while this one is multiplied.
    use.reads = 32;
    use.overhead = 6;
    return use;
  }
};

}  // namespace espalier::detail::templates
