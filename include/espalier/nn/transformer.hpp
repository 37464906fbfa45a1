// Transformer blocks, which normalise before each branch.
#pragma once

#include <array>
#include <cstdint>
#include <optional>

#include "espalier/nn/attention.hpp"
#include "espalier/nn/containers.hpp"

namespace espalier::nn {

struct SparseFeedForwardNet : ModuleBase<SparseFeedForwardNet> {
  BOOST_HANA_DEFINE_STRUCT(SparseFeedForwardNet, (MLP, mlp));

  explicit SparseFeedForwardNet(std::int64_t channels, double mlp_ratio = 4);

  template <Expression X>
  detail::LazyOf<X> operator()(const X& x) const {
    return mlp(x);
  }
};

struct TransformerOptions {
  double mlp_ratio = 4;
  /// The options of the self-attention. Their `qkv_bias` applies to the cross-attention too.
  MultiHeadAttentionOptions attention = {};
  bool qk_rms_norm_cross = false;
  /// Whether the norms of a block that is not modulated have parameters.
  bool ln_affine = false;
  /// If true, a modulated block takes its six modulation vectors as `mod`, [items, 6 × channels],
  /// and adds a learned offset. If false, it projects them from a `mod` of [items, channels].
  bool share_mod = false;
};

/// Self-attention, then an MLP.
struct SparseTransformerBlock : ModuleBase<SparseTransformerBlock> {
  BOOST_HANA_DEFINE_STRUCT(SparseTransformerBlock, (LayerNorm, norm1), (LayerNorm, norm2),
                           (SparseMultiHeadAttention, attn), (SparseFeedForwardNet, mlp));

  SparseTransformerBlock(std::int64_t channels, std::int64_t num_heads,
                         const TransformerOptions& options = {});

  Lazy<SparseTensor> operator()(Lazy<SparseTensor> x) const;
};

/// Self-attention, cross-attention, then an MLP.
struct SparseTransformerCrossBlock : ModuleBase<SparseTransformerCrossBlock> {
  BOOST_HANA_DEFINE_STRUCT(SparseTransformerCrossBlock, (LayerNorm, norm1), (LayerNorm, norm2),
                           (LayerNorm, norm3), (SparseMultiHeadAttention, self_attn),
                           (SparseMultiHeadAttention, cross_attn), (SparseFeedForwardNet, mlp));

  SparseTransformerCrossBlock(std::int64_t channels, std::int64_t ctx_channels,
                              std::int64_t num_heads, const TransformerOptions& options = {});

  Lazy<SparseTensor> operator()(Lazy<SparseTensor> x, const Context& context) const;
};

// In a modulated block, `mod` gives each item a shift and a scale for the norms of the
// self-attention and of the MLP, and a gate for their results.

struct ModulatedSparseTransformerBlock : ModuleBase<ModulatedSparseTransformerBlock> {
  BOOST_HANA_DEFINE_STRUCT(ModulatedSparseTransformerBlock, (Parameter, modulation),
                           (LayerNorm, norm1), (LayerNorm, norm2), (SparseMultiHeadAttention, attn),
                           (SparseFeedForwardNet, mlp), (SequentialOf<Tensor>, adaLN_modulation));

  ModulatedSparseTransformerBlock(std::int64_t channels, std::int64_t num_heads,
                                  const TransformerOptions& options = {});

  Lazy<SparseTensor> operator()(Lazy<SparseTensor> x, const Lazy<Tensor>& mod) const;
};

struct ModulatedSparseTransformerCrossBlock : ModuleBase<ModulatedSparseTransformerCrossBlock> {
  BOOST_HANA_DEFINE_STRUCT(ModulatedSparseTransformerCrossBlock, (Parameter, modulation),
                           (LayerNorm, norm1), (LayerNorm, norm2), (LayerNorm, norm3),
                           (SparseMultiHeadAttention, self_attn),
                           (SparseMultiHeadAttention, cross_attn), (SparseFeedForwardNet, mlp),
                           (SequentialOf<Tensor>, adaLN_modulation));

  ModulatedSparseTransformerCrossBlock(std::int64_t channels, std::int64_t ctx_channels,
                                       std::int64_t num_heads,
                                       const TransformerOptions& options = {});

  Lazy<SparseTensor> operator()(Lazy<SparseTensor> x, const Lazy<Tensor>& mod,
                                const Context& context) const;
  /// The same, with the result of `cross_attn.project(context)`.
  Lazy<SparseTensor> operator()(Lazy<SparseTensor> x, const Lazy<Tensor>& mod,
                                const KeysAndValues& projected) const;
};

}  // namespace espalier::nn
