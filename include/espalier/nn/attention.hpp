// Multi-head attention, with its projections.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <variant>

#include "espalier/nn/linear.hpp"
#include "espalier/nn/norm.hpp"
#include "espalier/ops/arithmetic.hpp"

namespace espalier::nn {

/// Applies an RMS norm to each head of a [..., heads, dim] input, with a separate gain per head.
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

/// The source of the keys and values in cross-attention: a variable-length tensor with as many
/// items as the queries, or a dense [items, length, channels] tensor.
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

/// A context as one cross-attention layer reads it. Both parts end in [heads, head size].
struct KeysAndValues {
  Context keys, values;
};

enum class AttentionMode : std::uint8_t {
  full,
  windowed,
  /// Half of the heads have windows that are shifted by half their size.
  double_windowed,
};

struct MultiHeadAttentionOptions {
  /// The number of channels in the context. Giving it makes the layer cross-attention, which allows
  /// neither windows nor rope.
  std::optional<std::int64_t> ctx_channels = {};
  AttentionMode attn_mode = AttentionMode::full;
  Int3 window_size = 0;
  /// The offset of the windows. Only the `windowed` mode takes one.
  Int3 shift_window = 0;
  bool qkv_bias = true;
  bool use_rope = false;
  std::array<float, 2> rope_freq = {1.f, 10000.f};
  bool qk_rms_norm = false;
};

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

  /// Cross-attention in two steps, so that a context that stays the same is projected only once.
  KeysAndValues project(const Context& context) const;
  Lazy<SparseTensor> attend(const Lazy<SparseTensor>& x, const KeysAndValues& projected) const;
};

}  // namespace espalier::nn
