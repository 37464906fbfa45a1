// What the row kernels of both targets share. They run every statement that has no GEMM and no
// attention: elementwise ops, gathers, norms and reductions.
#pragma once

#include "templates/hooks.hpp"

namespace espalier::detail::templates {

/// Its anchor, if it has one, is a reduction across rows.
class RowsTemplate : public KernelTemplate {
 public:
  bool matches(const KernelSpec& spec) const override;
  OperandUse operand(const KernelSpec& spec, int index) const override;
  ResultUse result(const KernelSpec& spec) const override;
  /// A kernel that pools groups of rows takes in one that hands each group's result back to the
  /// group's rows. It then reads its rows from memory once, and never stores the pooled values.
  Chained chain(const Chain& chain) const override;

 protected:
  /// Whether no op cares about rows, so that the kernel is one loop over the elements.
  static bool is_flat(const KernelSpec& spec) {
    return spec.fusion.anchor < 0 && spec.fusion.flat();
  }
  static KernelText write_flat(KernelContext& code, std::string file);
  /// The width of the widest row that the kernel passes over.
  static i64 widest_pass(const KernelSpec& spec);
};

}  // namespace espalier::detail::templates
