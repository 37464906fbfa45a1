// What the CPU's GEMM templates share: the register block of a dense GEMM, and the chain of further
// dense GEMMs that can run on a tile's rows while those are in the cache.
#pragma once

#include "templates/gemm.hpp"

namespace espalier::detail::templates {

/// The height of every dense register block divides this.
inline constexpr i64 kDenseRows = 24;

/// The vectors across a register block, for rows of `width`.
i64 block_n_vectors(const Target& target, i64 width);
/// The rows of a dense register block that has so many vectors across.
i64 block_rows(const Target& target, i64 vectors);

/// The largest part of `total` in an even split into parts of at most `most`.
inline i64 largest_even_part(i64 total, i64 most) { return ceil_div(total, ceil_div(total, most)); }

/// Whether the weight is too large to stay in L2 from one tile to the next.
inline bool weight_streams(const GatherGemm& gemm) {
  return gemm.source_width * gemm.width > 1 << 17;
}

/// At least `floats`, and such that adjacent rows start in different sets of the cache.
i64 spread_pitch(i64 floats);

/// The type of kernels/cpu/terms.hpp that multiplies floating-point operands.
inline const char* float_terms(DType operands) {
  return operands == float32 ? "FloatTerms" : "BFloat16Terms";
}

struct DenseShape {
  /// An instance of `Dense`, of kernels/cpu/dense.hpp.
  std::string type;
  Packing packing;
  /// The floats in a row of the source and in a row of accumulators, with their padding.
  i64 source_floats, acc_floats;
  /// In words, each of which has `inputs` inputs.
  i64 block_k, inputs;

  /// The room for a chained GEMM's source in words, if those are not its floats.
  i64 word_floats() const { return inputs > 1 ? source_floats : 0; }
};

DenseShape shape_dense(const KernelSpec& spec, int step);

/// A thread has whole rows of any width, in its scratch memory.
class CpuGemmTemplate : public GemmTemplate {
 public:
  CpuGemmTemplate() : GemmTemplate(kAnyWidth, kAnyWidth) {}

  /// It also takes in a dense GEMM that follows from its own, row by row.
  Chained chain(const Chain& chain) const override;

 protected:
  /// The scratch memory that the chained GEMMs need.
  static std::size_t chain_bytes(const KernelSpec& spec);
  /// All of `Statement`'s members. `expect_source` prefetches what the prologue reads for a row,
  /// and `expect` what the later hooks read and write.
  static std::string members(const KernelSpec& spec, const Tiling& tiling, KernelContext& code,
                             Hook::Extent extent);
};

}  // namespace espalier::detail::templates
