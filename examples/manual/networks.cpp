// The code of the pages on modules and training.
#include <cmath>
#include <espalier/models/point_transformer.hpp>
#include <filesystem>

#include "manual.hpp"

namespace manual {
namespace {

struct Block : nn::ModuleBase<Block> {
  BOOST_HANA_DEFINE_STRUCT(Block, (nn::SparseConv3d, conv), (nn::BatchNorm, norm),
                           (nn::Parameter, gain));

  explicit Block(int c) : conv(c, c, 3, {.bias = false}), norm(c), gain(es::ones({c})) {}

  Sparse operator()(const Sparse& x) const { return x + gain * es::relu(norm(conv(x))); }
};

void misfit_checkpoint() {
  nn::StateDict state = Block(16).state_dict();
  state["conv.weight"] = es::zeros({16, 3, 3, 3, 8});
  state["gate"] = state.extract("gain").mapped();
  es::save_safetensors("block.safetensors", {.tensors = state});
  print_refusal([] { Block(16).load("block.safetensors"); });
}

void point_transformer() {
  const es::SparseTensor x = cube(6);
  const es::Tensor labels = es::arange(x.rows()) % 20;
  const std::string path = "ptv3.safetensors";
  es::save_safetensors(path, {es::models::PointSegmentor(20).state_dict()});

  es::models::PointSegmentor model(20, {.in_channels = 6});
  model.load(path, es::WeightLayout::spconv2);  // Pointcept's state dict
  es::SparseTensor logits = model.eval()(x);
  es::Tensor loss = es::cross_entropy(logits, labels) + es::lovasz_softmax(logits, labels);
}

struct Lion final : optim::Optimizer {
  float lr = 1e-4f;

  explicit Lion(const std::vector<es::nn::Parameter>& params) : Optimizer("Lion", {"exp_avg"}) {
    add_group(params, {{{"lr", &lr, INFINITY}}});  // a name, the option, and its upper limit
  }

  void advance(Update& update) const override {
    es::Lazy<es::Tensor>& average = update.moments[0];
    update.weight = update.weight - lr * es::sign(0.9f * average + 0.1f * update.gradient);
    average = 0.99f * average + 0.01f * update.gradient;
  }
};

}  // namespace

void modules() {
  point_transformer();
  const es::SparseTensor x = cube(16);
  Block(16).save("block.safetensors");

  Block block(16);
  block.to(x.device()).eval().load("block.safetensors");  // conv.weight, norm.bias, gain, …
  es::SparseTensor y = block(x);                          // one kernel

  nn::Sequential net{nn::Linear(6, 16), Block(16), [](const Sparse& h) { return h * 2; }};
  for (int i = 0; i < 4; ++i) net.push_back(nn::SparseConvNeXtBlock3d(16));

  const nn::MultiHeadAttentionOptions windows{
      .attn_mode = nn::AttentionMode::windowed, .window_size = 8, .use_rope = true};
  nn::SparseTransformerBlock transformer(512, 8, {.attention = windows});

  misfit_checkpoint();
}

void training() {
  const es::SparseTensor x = cube(16), target = cube(16);

  es::Tensor weight = es::randn({16, 3, 3, 3, 16}) * 0.05f;
  weight.requires_grad_();
  es::mse_loss(es::silu(es::subm_conv(x, weight)), target).backward();
  es::Tensor gradient = weight.grad();

  nn::Linear model(16, 16);
  const std::string path = "run.safetensors";
  std::filesystem::remove(path);
  const int steps = 2;

  optim::AdamW optimizer(model.parameters(), {.lr = 1e-3f});
  optim::LRScheduler scheduler(optimizer, optim::cosine_annealing_lr(steps));
  optim::WeightAverage ema(model.parameters(), 0.999f);
  const optim::TrainingState state{{"model", model},
                                   {"optimizer", optimizer},
                                   {"scheduler", scheduler},
                                   {"ema", ema},
                                   {"random", es::default_generator()}};
  if (std::filesystem::exists(path)) state.load(path);

  while (scheduler.last_epoch() < steps) {
    const es::Tensor loss = es::mse_loss(model(x), target);  // A Lazy would run again for item().
    optimizer.zero_grad();
    loss.backward();
    optimizer.step({.max_grad_norm = 1, .skip_non_finite = true});
    scheduler.step();
    ema.update_parameters();
    state.save(path);
  }
  ema.copy_to_parameters();

  optimizer.set_precision(es::float16);  // casts the parameters, and keeps float32 master copies
  optim::GradScaler scaler;

  optimizer.zero_grad();
  scaler.scale(es::mse_loss(model(x.half()), target)).backward();
  scaler.step(optimizer, {.max_grad_norm = 1});  // unscales, clips, and skips on overflow
  scaler.update();

  optimizer.set_precision(es::float32);  // at the end: gives the model its master weights

  Lion lion(model.parameters());
  lion.zero_grad();
  es::mse_loss(model(x), target).backward();
  lion.step();
}

}  // namespace manual
