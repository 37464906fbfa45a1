// Multi-head attention, and the blocks that are built on it.
#include "espalier/nn/transformer.hpp"

#include "espalier/ops/attention.hpp"
#include "espalier/ops/concat.hpp"
#include "espalier/ops/position.hpp"
#include "espalier/ops/view.hpp"
#include "nn/parts.hpp"

namespace espalier::nn {
namespace {

using detail::fail;
using detail::kBlockEps;
using detail::positive;
using Sparse = Lazy<SparseTensor>;
using Dense = Lazy<Tensor>;

constexpr const char* kAttention = "SparseMultiHeadAttention";
constexpr const char* kNoContext = "self-attention takes no context: give it ctx_channels";

void check(const MultiHeadAttentionOptions& options, std::int64_t heads, std::int64_t head_dim) {
  const bool windowed = options.attn_mode != AttentionMode::full;
  if (options.ctx_channels && (windowed || options.use_rope)) {
    fail(kAttention, "cross-attention takes neither windows nor rope");
  }
  if (options.use_rope && head_dim % 2 != 0) {
    fail(kAttention, "rope needs an even head size, not ", head_dim);
  }
  if (options.use_rope) detail::rules::check_rope(kAttention, {options.rope_freq});
  if (options.attn_mode != AttentionMode::windowed && options.shift_window != 0) {
    fail(kAttention, "a shift_window needs an attn_mode of windowed");
  }
  const Int3 size = options.window_size;
  if (!windowed && size != 0) {
    fail(kAttention, "a window_size needs an attn_mode of windowed or double_windowed");
  }
  for (int axis = 0; windowed && axis < 3; ++axis) positive(kAttention, "window_size", size[axis]);
  if (options.attn_mode == AttentionMode::double_windowed &&
      (heads | size.x | size.y | size.z) % 2 != 0) {
    fail(kAttention, "double_windowed needs an even num_heads and window_size, not ", heads,
         " and ", size);
  }
}

Sparse attend_within(const Sparse& q, const Sparse& k, const Sparse& v,
                     const MultiHeadAttentionOptions& options) {
  const Int3 size = options.window_size;
  if (options.attn_mode == AttentionMode::full) return attention(q, k, v);
  if (options.attn_mode == AttentionMode::windowed) {
    return window_attention(q, k, v, size, options.shift_window);
  }
  const auto on_half = [&](int half, Int3 shift) -> Sparse {
    return window_attention(chunk<2>(q, 1)[half], chunk<2>(k, 1)[half], chunk<2>(v, 1)[half], size,
                            shift);
  };
  // The two halves of the heads are swapped in the result, as TRELLIS.2's weights expect.
  return cat({on_half(1, 0), on_half(0, {size.x / 2, size.y / 2, size.z / 2})}, 1);
}

Dims split_heads(const Dense& kv, std::int64_t heads, std::int64_t head_dim) {
  if (kv.ndim() != 3) {
    fail(kAttention, "a dense context is [items, length, channels], but has ", kv.ndim(), " axes");
  }
  return {kv.shape()[0], kv.shape()[1], 2, heads, head_dim};
}

Dims split_heads(const Lazy<VarLenTensor>&, std::int64_t heads, std::int64_t head_dim) {
  return {2, heads, head_dim};
}

LayerNorm block_norm(std::int64_t channels, bool affine) {
  return LayerNorm(channels, {.eps = kBlockEps, .affine = affine});
}

MultiHeadAttentionOptions cross(std::int64_t ctx_channels, const TransformerOptions& options) {
  return {.ctx_channels = ctx_channels,
          .qkv_bias = options.attention.qkv_bias,
          .qk_rms_norm = options.qk_rms_norm_cross};
}

constexpr int kSignals = 6;

Parameter new_offset(std::int64_t channels, const TransformerOptions& options) {
  if (!options.share_mod) return {};
  Parameter offset(zeros({kSignals * positive("modulation", "channels", channels)}));
  init::normal(offset, 0, 1 / std::sqrt(float(channels)));
  return offset;
}

SequentialOf<Tensor> new_projection(std::int64_t channels, const TransformerOptions& options) {
  if (options.share_mod) return {};
  return {SiLU(), Linear(channels, kSignals * channels)};
}

/// An adaptive norm's shift and scale, and its branch's gate. Each is [items, channels].
struct Modulation {
  Dense shift, scale, gate;

  Sparse operator()(const Sparse& normal) const { return normal * (1.f + scale) + shift; }
};

/// Returns the modulations of the self-attention and of the MLP, in that order.
template <class Block>
std::array<Modulation, 2> modulations(const Block& block, const Dense& mod) {
  const bool shared = block.modulation.defined();
  const std::int64_t width = (shared ? kSignals : 1) * block.norm1.channels;
  if (mod.ndim() != 2 || mod.shape()[1] != width) {
    fail("modulation", "mod must be [items, ", width, "], but is ", mod.shape());
  }
  const auto signals =
      chunk<kSignals>(shared ? detail::with_dtype(block.modulation + mod, mod.dtype())
                             : block.adaLN_modulation(mod),
                      1);
  return {{{signals[0], signals[1], signals[2]}, {signals[3], signals[4], signals[5]}}};
}

}  // namespace

MultiHeadRMSNorm::MultiHeadRMSNorm(std::int64_t dim, std::int64_t heads)
    : gamma(ones({positive("MultiHeadRMSNorm", "heads", heads),
                  positive("MultiHeadRMSNorm", "dim", dim)})) {}

// Without this check, broadcasting could take `gamma`'s heads for items if their numbers agree.
void MultiHeadRMSNorm::check(const detail::Type& x) const {
  const Shape row = x.coord_set != nullptr ? x.shape.slice(1) : x.shape;
  if (row.rank() < 2 || row.slice(row.rank() - 2) != gamma.shape()) {
    fail("MultiHeadRMSNorm", "the input must end in [heads, dim] = ", gamma.shape(), ", but ",
         x.coord_set != nullptr ? "a row is " : "is ", row);
  }
}

SparseMultiHeadAttention::SparseMultiHeadAttention(
    std::int64_t channels, std::int64_t heads, const MultiHeadAttentionOptions& attention_options)
    : to_out(channels, channels),
      num_heads(heads),
      head_dim(detail::divided(kAttention, "channels", channels, "num_heads", heads)),
      options(attention_options) {
  check(options, num_heads, head_dim);
  const LinearOptions projection{.bias = options.qkv_bias};
  if (options.ctx_channels) {
    to_q.emplace(channels, channels, projection);
    to_kv.emplace(positive(kAttention, "ctx_channels", *options.ctx_channels), 2 * channels,
                  projection);
  } else {
    to_qkv.emplace(channels, 3 * channels, projection);
  }
  if (options.qk_rms_norm) {
    q_rms_norm.emplace(head_dim, num_heads);
    k_rms_norm.emplace(head_dim, num_heads);
  }
}

Sparse SparseMultiHeadAttention::operator()(const Sparse& x) const {
  if (!to_qkv) fail(kAttention, "cross-attention needs a context");
  const auto prepare = [&](Sparse h, const std::optional<MultiHeadRMSNorm>& norm) {
    if (norm) h = (*norm)(h);
    return options.use_rope ? Sparse(rope(h, {options.rope_freq})) : h;
  };
  const std::vector<Sparse> qkv = unbind(reshape((*to_qkv)(x), {3, num_heads, head_dim}), 1);
  const Sparse h =
      attend_within(prepare(qkv[0], q_rms_norm), prepare(qkv[1], k_rms_norm), qkv[2], options);
  return to_out(reshape(h, num_heads * head_dim));
}

Sparse SparseMultiHeadAttention::operator()(const Sparse& x, const Context& context) const {
  return attend(x, project(context));
}

KeysAndValues SparseMultiHeadAttention::project(const Context& context) const {
  if (!to_kv) fail(kAttention, kNoContext);
  return context.visit([&, &linear = *to_kv](const auto& source) -> KeysAndValues {
    const auto joined = linear(source);
    const auto kv = unbind(reshape(joined, split_heads(joined, num_heads, head_dim)), -3);
    return {k_rms_norm ? (*k_rms_norm)(kv[0]) : kv[0], kv[1]};
  });
}

Sparse SparseMultiHeadAttention::attend(const Sparse& x, const KeysAndValues& projected) const {
  if (!to_q) fail(kAttention, kNoContext);
  Sparse q = reshape((*to_q)(x), {num_heads, head_dim});
  if (q_rms_norm) q = (*q_rms_norm)(q);
  const Sparse h = projected.keys.visit([&](const auto& k) {
    return projected.values.visit([&](const auto& v) -> Sparse { return attention(q, k, v); });
  });
  return to_out(reshape(h, num_heads * head_dim));
}

SparseFeedForwardNet::SparseFeedForwardNet(std::int64_t channels, double mlp_ratio)
    : mlp(channels, detail::hidden_width("SparseFeedForwardNet", channels, mlp_ratio), channels,
          GELUTanh()) {}

SparseTransformerBlock::SparseTransformerBlock(std::int64_t channels, std::int64_t num_heads,
                                               const TransformerOptions& options)
    : norm1(block_norm(channels, options.ln_affine)),
      norm2(block_norm(channels, options.ln_affine)),
      attn(channels, num_heads, options.attention),
      mlp(channels, options.mlp_ratio) {}

Sparse SparseTransformerBlock::operator()(Sparse x) const {
  x = x + attn(norm1(x));
  return x + mlp(norm2(x));
}

SparseTransformerCrossBlock::SparseTransformerCrossBlock(std::int64_t channels,
                                                         std::int64_t ctx_channels,
                                                         std::int64_t num_heads,
                                                         const TransformerOptions& options)
    : norm1(block_norm(channels, options.ln_affine)),
      norm2(block_norm(channels, options.ln_affine)),
      norm3(block_norm(channels, options.ln_affine)),
      self_attn(channels, num_heads, options.attention),
      cross_attn(channels, num_heads, cross(ctx_channels, options)),
      mlp(channels, options.mlp_ratio) {}

Sparse SparseTransformerCrossBlock::operator()(Sparse x, const Context& context) const {
  x = x + self_attn(norm1(x));
  x = x + cross_attn(norm2(x), context);
  return x + mlp(norm3(x));
}

ModulatedSparseTransformerBlock::ModulatedSparseTransformerBlock(std::int64_t channels,
                                                                 std::int64_t num_heads,
                                                                 const TransformerOptions& options)
    : modulation(new_offset(channels, options)),
      norm1(block_norm(channels, false)),
      norm2(block_norm(channels, false)),
      attn(channels, num_heads, options.attention),
      mlp(channels, options.mlp_ratio),
      adaLN_modulation(new_projection(channels, options)) {}

Sparse ModulatedSparseTransformerBlock::operator()(Sparse x, const Dense& mod) const {
  const auto [msa, ffn] = modulations(*this, mod);
  x = x + attn(msa(norm1(x))) * msa.gate;
  return x + mlp(ffn(norm2(x))) * ffn.gate;
}

ModulatedSparseTransformerCrossBlock::ModulatedSparseTransformerCrossBlock(
    std::int64_t channels, std::int64_t ctx_channels, std::int64_t num_heads,
    const TransformerOptions& options)
    : modulation(new_offset(channels, options)),
      norm1(block_norm(channels, false)),
      norm2(block_norm(channels, true)),
      norm3(block_norm(channels, false)),
      self_attn(channels, num_heads, options.attention),
      cross_attn(channels, num_heads, cross(ctx_channels, options)),
      mlp(channels, options.mlp_ratio),
      adaLN_modulation(new_projection(channels, options)) {}

Sparse ModulatedSparseTransformerCrossBlock::operator()(Sparse x, const Dense& mod,
                                                        const Context& context) const {
  return (*this)(std::move(x), mod, cross_attn.project(context));
}

Sparse ModulatedSparseTransformerCrossBlock::operator()(Sparse x, const Dense& mod,
                                                        const KeysAndValues& projected) const {
  const auto [msa, ffn] = modulations(*this, mod);
  x = x + self_attn(msa(norm1(x))) * msa.gate;
  x = x + cross_attn.attend(norm2(x), projected);
  return x + mlp(ffn(norm3(x))) * ffn.gate;
}

}  // namespace espalier::nn
