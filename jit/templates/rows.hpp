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
  /// Pooled values stay on chip, which needs their widths.
  bool takes_open_extents(const KernelSpec& spec) const override {
    return spec.fusion.pooled.empty();
  }

 protected:
  /// Whether no op cares about rows, so that the kernel is one loop over the elements.
  static bool is_flat(const KernelSpec& spec) {
    return spec.fusion.anchor < 0 && spec.fusion.flat();
  }
  static KernelText write_flat(KernelContext& code, std::string file);
  /// The widths of the rows that the kernel passes over.
  static std::vector<i64> pass_widths(const KernelSpec& spec);
  static i64 widest_pass(const KernelSpec& spec) { return std::ranges::max(pass_widths(spec)); }
};

}  // namespace espalier::detail::templates
