// Multi-head attention with its projections. The options have TRELLIS.2's names.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <variant>

#include "espalier/nn/linear.hpp"
#include "espalier/nn/norm.hpp"
#include "espalier/ops/arithmetic.hpp"

namespace espalier::nn {

/// Applies an RMS norm to each head of an input […, heads, dim], and multiplies by a learned
/// `gamma` [heads, dim].
struct MultiHeadRMSNorm : ModuleBase<MultiHeadRMSNorm> {
  BOOST_HANA_DEFINE_STRUCT(MultiHeadRMSNorm, (Parameter, gamma));

  MultiHeadRMSNorm(std::int64_t dim, std::int64_t heads);

  template <Expression X>
  detail::LazyOf<X> operator()(const X& x) const {
    check(detail::type_of(x, "MultiHeadRMSNorm"));
    // This eps keeps a head's L2 norm at 1e-12 or more, as PyTorch's `normalize` does.
    const float eps = 1e-24f / static_cast<float>(gamma.shape()[1]);
    return detail::with_dtype(rms_norm(x, eps) * gamma, x.dtype());
  }

 private:
  void check(const detail::Type& x) const;
};

/// The source of the keys and values in cross-attention: a sparse or variable-length tensor with as
/// many items as the queries, or a dense tensor [B, length, channels].
class Context {
 public:
  template <DenseExpression E>
  Context(const E& dense) : held_(std::in_place_index<0>, dense) {}
  template <VarLenExpression E>
  Context(const E& rows) : held_(std::in_place_index<1>, rows) {}

  /// Calls `function` with a `Lazy<Tensor>` or a `Lazy<VarLenTensor>`.
  template <class Function>
  auto visit(const Function& function) const {
    return std::visit(function, held_);
  }

 private:
  std::variant<Lazy<Tensor>, Lazy<VarLenTensor>> held_;
};

/// The `keys` and `values` that one cross-attention layer has projected from a context. Both end in
/// [heads, head size].
struct KeysAndValues {
  Context keys, values;
};

/// Whether a voxel attends to its whole item, or only to the voxels of its window.
enum class AttentionMode : std::uint8_t {
  full,
  windowed,
  /// Half of the heads have windows that are shifted by half their size.
  double_windowed,
};

/// The options of `SparseMultiHeadAttention`. C++ requires designated initialisers in this order.
struct MultiHeadAttentionOptions {
  /// The number of channels in the context. Giving it makes the layer cross-attention, which allows
  /// neither windows nor rope.
  std::optional<std::int64_t> ctx_channels = {};
  /// Which voxels attend to each other. `double_windowed` needs an even number of heads and an even
  /// window size.
  AttentionMode attn_mode = AttentionMode::full;
  /// The size of the windows. Only the windowed modes accept one.
  Int3 window_size = 0;
  /// The offset of the windows. Only the `windowed` mode takes one.
  Int3 shift_window = 0;
  /// Whether the projections to queries, keys and values have biases.
  bool qkv_bias = true;
  /// Whether `rope` is applied to the queries and keys. The head size must then be even.
  bool use_rope = false;
  /// The frequencies of the rotation, as in `RopeOptions`.
  std::array<float, 2> rope_freq = {1.f, 10000.f};
  /// Whether the queries and keys pass through a `MultiHeadRMSNorm`.
  bool qk_rms_norm = false;
};

/// Projects its input to `num_heads` heads of size `head_dim`, applies attention, and projects the
/// result back. Call it as `(x)` for self-attention. If its `options` have `ctx_channels`, call it
/// as `(x, context)` for cross-attention.
struct SparseMultiHeadAttention : ModuleBase<SparseMultiHeadAttention> {
  BOOST_HANA_DEFINE_STRUCT(SparseMultiHeadAttention, (std::optional<Linear>, to_qkv),
                           (std::optional<Linear>, to_q), (std::optional<Linear>, to_kv),
                           (std::optional<MultiHeadRMSNorm>, q_rms_norm),
                           (std::optional<MultiHeadRMSNorm>, k_rms_norm), (Linear, to_out));
  std::int64_t num_heads, head_dim;
  MultiHeadAttentionOptions options;

  SparseMultiHeadAttention(std::int64_t channels, std::int64_t heads,
                           const MultiHeadAttentionOptions& attention_options = {});

  Lazy<SparseTensor> operator()(const Lazy<SparseTensor>& x) const;
  Lazy<SparseTensor> operator()(const Lazy<SparseTensor>& x, const Context& context) const;

  /// Cross-attention in two steps: `project` computes the keys and values, and `attend` uses them.
  /// A context that stays the same is then projected only once.
  KeysAndValues project(const Context& context) const;
  Lazy<SparseTensor> attend(const Lazy<SparseTensor>& x, const KeysAndValues& projected) const;
};

}  // namespace espalier::nn
