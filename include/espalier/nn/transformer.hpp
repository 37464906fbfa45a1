// Pre-norm transformer blocks, with TRELLIS.2's names, options and parameters.
#pragma once

#include <array>
#include <cstdint>
#include <optional>

#include "espalier/nn/attention.hpp"
#include "espalier/nn/containers.hpp"

namespace espalier::nn {

/// An `MLP` with `GELUTanh`, whose hidden layer has `mlp_ratio` times the channels. It takes any
/// kind of tensor.
struct SparseFeedForwardNet : ModuleBase<SparseFeedForwardNet> {
  BOOST_HANA_DEFINE_STRUCT(SparseFeedForwardNet, (MLP, mlp));

  explicit SparseFeedForwardNet(std::int64_t channels, double mlp_ratio = 4);

  template <Expression X>
  detail::LazyOf<X> operator()(const X& x) const {
    return mlp(x);
  }
};

/// The options of the transformer blocks. C++ requires designated initialisers in this order.
struct TransformerOptions {
  /// The width of the MLP's hidden layer, as a multiple of the channels.
  double mlp_ratio = 4;
  /// The options of the self-attention. Their `qkv_bias` applies to the cross-attention too.
  MultiHeadAttentionOptions attention = {};
  /// Whether the cross-attention normalises its queries and keys.
  bool qk_rms_norm_cross = false;
  /// Whether the norms of a block that is not modulated have parameters.
  bool ln_affine = false;
  /// If true, a modulated block takes its six modulation vectors as `mod`, [items, 6 × channels],
  /// and adds a learned offset. If false, it projects them from a `mod` of [items, channels].
  bool share_mod = false;
};

/// Applies self-attention and then an MLP, each after a norm and with a residual connection.
struct SparseTransformerBlock : ModuleBase<SparseTransformerBlock> {
  BOOST_HANA_DEFINE_STRUCT(SparseTransformerBlock, (LayerNorm, norm1), (LayerNorm, norm2),
                           (SparseMultiHeadAttention, attn), (SparseFeedForwardNet, mlp));

  SparseTransformerBlock(std::int64_t channels, std::int64_t num_heads,
                         const TransformerOptions& options = {});

  Lazy<SparseTensor> operator()(Lazy<SparseTensor> x) const;
};

/// Like `SparseTransformerBlock`, with cross-attention to `context` before the MLP.
struct SparseTransformerCrossBlock : ModuleBase<SparseTransformerCrossBlock> {
  BOOST_HANA_DEFINE_STRUCT(SparseTransformerCrossBlock, (LayerNorm, norm1), (LayerNorm, norm2),
                           (LayerNorm, norm3), (SparseMultiHeadAttention, self_attn),
                           (SparseMultiHeadAttention, cross_attn), (SparseFeedForwardNet, mlp));

  SparseTransformerCrossBlock(std::int64_t channels, std::int64_t ctx_channels,
                              std::int64_t num_heads, const TransformerOptions& options = {});

  Lazy<SparseTensor> operator()(Lazy<SparseTensor> x, const Context& context) const;
};

/// A `SparseTransformerBlock` with adaptive norms. `mod` gives each item a shift and a scale for
/// the norms of the self-attention and of the MLP, and a gate for their results. Its shape depends
/// on `share_mod` in `TransformerOptions`.
struct ModulatedSparseTransformerBlock : ModuleBase<ModulatedSparseTransformerBlock> {
  BOOST_HANA_DEFINE_STRUCT(ModulatedSparseTransformerBlock, (Parameter, modulation),
                           (LayerNorm, norm1), (LayerNorm, norm2), (SparseMultiHeadAttention, attn),
                           (SparseFeedForwardNet, mlp), (SequentialOf<Tensor>, adaLN_modulation));

  ModulatedSparseTransformerBlock(std::int64_t channels, std::int64_t num_heads,
                                  const TransformerOptions& options = {});

  Lazy<SparseTensor> operator()(Lazy<SparseTensor> x, const Lazy<Tensor>& mod) const;
};

/// Like `ModulatedSparseTransformerBlock`, with cross-attention to `context` before the MLP.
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
