// The modules, and their parts. See released.cpp.
#pragma once

#include "operands.hpp"

struct Model : nn::ModuleBase<Model> {
  BOOST_HANA_DEFINE_STRUCT(Model, (nn::Parameter, gain), (nn::Buffer, count));

  explicit Model(const es::ModelConfig& config);
};

inline void models(Model model) {
  are<nn::Named<nn::Parameter>>(model.named_parameters());
  are<nn::Named<nn::Buffer>>(model.named_buffers());
  exist(model.parameters()[0], model.buffers()[0], model.is_training());
  are<Model>(model.train(), model.train(false), model.eval(), model.requires_grad_(),
             model.requires_grad_(false), model.to(device), model.to(es::float16),
             model.to(device, es::float16), nn::from_pretrained<Model>("folder"),
             nn::from_pretrained<Model>("folder", device, es::float16));
  model.zero_grad();
  model.load_state_dict(nn::StateDict(model.state_dict()));
  model.load("path");
  model.load("path", es::WeightLayout::spconv2);
  model.load("path", es::WeightLayout::spconv2, es::AxisOrder::zyx);
  model.save("path");

  nn::Sequential net{nn::Module(nn::ReLU()), [](const Sparse& h) { return h; }};
  net.push_back(nn::ModuleList(net.begin(), net.end())[0]);
  exist(net(x), net[0](x), net[0].target<nn::ReLU>(), nn::ModuleListOf<nn::Linear>(),
        nn::SequentialOf<es::Tensor>{nn::ModuleOf<es::Tensor>(nn::ReLU())}(t));
}

inline void parameters(const nn::Parameter& p) {
  are<Dense>(nn::Parameter(), nn::Parameter(t), nn::Buffer(), nn::Buffer(t), p.value(), p.grad(),
             p.requires_grad_(), p.requires_grad_(false), linear(t, p, p));
  are<bool>(p.defined(), p.requires_grad(), p.is_frozen(), p.is(p));
  p.assign(t);
  p.initialize(t);
  p.convert({es::float16, device});

  using namespace nn::init;
  constant(p, 1), zeros(p), ones(p), uniform(p, 0, 1), normal(p, 0, 1), trunc_normal(p, 0, 1);
  fan_in_uniform(p), xavier_uniform(p), kaiming_uniform(p), kaiming_normal(p);
  uniform(p, 0, 1, generator), normal(p, 0, 1, generator), trunc_normal(p, 0, 1, -2, 2, generator);
  fan_in_uniform(p, generator), xavier_uniform(p, generator);
  kaiming_uniform(p, KaimingOptions{.negative_slope = 0, .mode = Fan::in}, generator);
  kaiming_normal(p, {.mode = Fan::out}, generator);
}

inline void layers() {
  const nn::Linear linear(2, 2, nn::LinearOptions{.bias = false});
  const nn::MLP mlp(2, 2, 2, nn::GELU());
  const nn::LayerNorm layer(2, nn::NormOptions{.eps = 0, .affine = true});
  const nn::RMSNorm rms(2, nn::RMSNormOptions{.eps = 0, .affine = true});
  const nn::GroupNorm group(1, 2, nn::NormOptions());
  const nn::BatchNorm batch(2, nn::BatchNormOptions{.eps = 0, .momentum = 0, .affine = true});
  const nn::MultiHeadRMSNorm heads(2, 2);
  const nn::SparseFeedForwardNet ffn(2, 4.);
  are<nn::Activation>(nn::ReLU(), nn::SiLU(), nn::GELUTanh(), mlp.activation);
  are<Dense>(nn::Linear(2, 2)(t), nn::MLP(2, 2, 2)(t), nn::LayerNorm(2)(t), nn::RMSNorm(2)(t),
             nn::GroupNorm(1, 2)(t), nn::BatchNorm(2)(t), heads(t), nn::SparseFeedForwardNet(2)(t),
             nn::Identity()(t), nn::Dropout()(t));
  are<nn::Parameter>(linear.weight, linear.bias, layer.weight, layer.bias, rms.weight, group.weight,
                     group.bias, batch.weight, batch.bias, heads.gamma);
  are<nn::Buffer>(batch.running_mean, batch.running_var, batch.num_batches_tracked);
  exist(mlp.first, mlp.second, ffn.mlp, layer.channels, layer.eps, rms.channels, rms.eps,
        group.num_groups, group.num_channels, group.eps, batch.eps, batch.momentum,
        nn::Dropout(0.1f).p);
}

inline void convolutions() {
  const nn::ConvOptions options{
      .stride = 2, .dilation = 1, .padding = 1, .groups = 1, .bias = true};
  const nn::SparseConv3d conv(2, 2, 3, options);
  const nn::SparseConvTranspose3d transposed(2, 2, 3, options);
  exist(nn::ConvOptions{.bias = true, .output_padding = 1});
  const nn::SparseInverseConv3d inverse(2, 2, 3, nn::InverseConvOptions{.groups = 1, .bias = true});
  const nn::SparseDownsample down(2, es::Reduction::max);
  const nn::SparseUpsample up(2);
  const nn::SparseChannel2Spatial spread(2);
  are<Sparse>(nn::SparseConv3d(2, 2, 3)(x), nn::SparseConvTranspose3d(2, 2, 3)(x),
              nn::SparseInverseConv3d(2, 2, 3)(x), nn::SparseDownsample()(x),
              nn::SparseUpsample()(x), up(x, x), nn::SparseSpatial2Channel()(x),
              nn::SparseChannel2Spatial()(x), spread(x, x));
  exist(conv.weight, conv.bias, conv.options, transposed.weight, transposed.bias,
        transposed.options, inverse.weight, inverse.bias, inverse.groups, down.factor, down.mode,
        up.factor, spread.factor, nn::SparseSpatial2Channel(2).factor);
}

inline void residual_blocks() {
  using R = nn::Resample;
  const nn::SparseConvNeXtBlock3d next(2, 4.);
  const nn::SparseResBlock3d block(2, 2, R::upsample, nn::ResBlockOptions{.pred_subdiv = false});
  are<nn::SparseResBlock3d>(nn::SparseResBlock3d(2, 2), nn::SparseResBlockDownsample3d(2, 2),
                            nn::SparseResBlockUpsample3d(2, 2), nn::SparseResBlockS2C3d(2, 2),
                            nn::SparseResBlockUpsample3d(2, 2, {}), nn::SparseResBlockC2S3d(2, 2),
                            nn::SparseResBlockC2S3d(2, 2, {}));
  const auto [fine, logits] = nn::Subdivided(block.subdivide(x, x));
  are<Sparse>(nn::SparseConvNeXtBlock3d(2)(x), block(x), block.subdivide(x).fine,
              block.subdivide(x).logits, fine, logits);
  exist(R::none, R::downsample, R::spatial2channel, R::channel2spatial, next.norm, next.conv,
        next.mlp, block.norm1, block.norm2, block.conv1, block.conv2, block.skip_connection,
        block.to_subdiv, block.resample);
}

inline void transformers() {
  using M = nn::AttentionMode;
  const nn::MultiHeadAttentionOptions attention{.ctx_channels = 2,
                                                .attn_mode = M::windowed,
                                                .window_size = 8,
                                                .shift_window = 4,
                                                .qkv_bias = true,
                                                .use_rope = true,
                                                .rope_freq = {1, 100},
                                                .qk_rms_norm = true};
  const nn::TransformerOptions options{.mlp_ratio = 4,
                                       .attention = attention,
                                       .qk_rms_norm_cross = true,
                                       .ln_affine = true,
                                       .share_mod = true};
  const nn::SparseMultiHeadAttention h(2, 1, attention);
  const nn::SparseTransformerBlock a(2, 1, options), plain_a(2, 1);
  const nn::SparseTransformerCrossBlock b(2, 2, 1, options), plain_b(2, 2, 1);
  const nn::ModulatedSparseTransformerBlock c(2, 1, options), plain_c(2, 1);
  const nn::ModulatedSparseTransformerCrossBlock d(2, 2, 1, options), plain_d(2, 2, 1);
  are<Sparse>(nn::SparseMultiHeadAttention(2, 1)(x), h(x, t), a(x), b(x, v), c(x, t), d(x, t, x));
  exist(M::full, M::double_windowed, nn::Context(t).visit([](const auto&) { return 0; }));
  exist(h.to_qkv, h.to_q, h.to_kv, h.q_rms_norm, h.k_rms_norm, h.to_out, h.num_heads, h.head_dim,
        h.options, a.norm1, a.norm2, a.attn, a.mlp, b.norm1, b.norm2, b.norm3, b.self_attn,
        b.cross_attn, b.mlp, c.modulation, c.norm1, c.norm2, c.attn, c.mlp, c.adaLN_modulation,
        d.modulation, d.norm1, d.norm2, d.norm3, d.self_attn, d.cross_attn, d.mlp,
        d.adaLN_modulation);
}
