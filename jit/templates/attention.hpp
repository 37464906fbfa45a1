// What the attention kernels share, on both targets and in all three passes.
//
// A block keeps some rows of the first operand, its *own*, and streams the rows of the other side
// past them in tiles. To a prologue or an epilogue, each head of each row is a row.
#pragma once

#include "templates/gemm.hpp"

namespace espalier::detail::templates {

/// One of the node's operands, as the kernel wants it.
struct HeadOperand {
  /// Its name in `Statement`.
  std::string_view name;
  int step;
  i64 width;
  DType dtype;
  /// Whether it is read in tiles, once for each block of own rows.
  bool streamed;
  /// The width of the rows that its prologue passes over.
  i64 widest_pass = width;
};

/// Its anchor is an Attend.
class AttentionTemplate : public KernelTemplate {
 public:
  OperandUse operand(const KernelSpec& spec, int index) const override;
  ResultUse result(const KernelSpec& spec) const override;
  bool takes_open_extents(const KernelSpec& spec) const override;
  std::string remark(const KernelSpec& spec) const override;

 protected:
  /// The type that the operands are multiplied in.
  static DType multiplied_in(const KernelSpec& spec);
  static std::array<HeadOperand, 3> head_operands(const KernelSpec& spec);
  /// The name of the device type that has the pass's arithmetic.
  static const char* pass_name(const Attend& node);

  /// The text of all but the kernel's name and file. Each operand is a struct, whose members come
  /// from `operand_members`.
  KernelText common_text(const KernelSpec& spec, KernelContext& code) const;
  virtual std::string operand_members(const KernelSpec& spec, KernelContext& code,
                                      const HeadOperand& operand) const = 0;
};

/// Where `view`, the node of `step`, reads for `index`. Absent if a vector would not stay one.
std::optional<Followed> through_view(Indexer& indexer, int step, const Gather& view,
                                     const Index& index);

}  // namespace espalier::detail::templates
