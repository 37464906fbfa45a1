#include <cmath>
#include <filesystem>

#include "espalier/nn.hpp"
#include "io/folder.hpp"
#include "oracle/attention.hpp"
#include "support/testing.hpp"

namespace {

namespace nn = es::nn;
using Sparse = es::Lazy<es::SparseTensor>;
using Names = std::vector<std::string>;

/// The example in docs/reference/modules.md.
struct Block : nn::ModuleBase<Block> {
  BOOST_HANA_DEFINE_STRUCT(Block, (nn::SparseConv3d, conv), (nn::BatchNorm, norm),
                           (nn::Parameter, gain));

  explicit Block(int c) : conv(c, c, 3, {.bias = false}), norm(c), gain(es::ones({c})) {}

  Sparse operator()(const Sparse& x) const { return x + gain * es::relu(norm(conv(x))); }
};

struct Assorted : nn::ModuleBase<Assorted> {
  using Pair = std::pair<nn::SparseUpsample, nn::RMSNorm>;
  using Either = std::variant<nn::ReLU, nn::RMSNorm>;
  BOOST_HANA_DEFINE_STRUCT(Assorted, (Pair, pair), (Either, either), (const nn::Linear*, borrowed));

  explicit Assorted(const nn::Linear* layer)
      : pair(2, 4), either(nn::RMSNorm(4)), borrowed(layer) {}
};

template <class T>
Names names_of(const nn::Named<T>& named) {
  Names names;
  for (const auto& entry : named) names.push_back(entry.first);
  return names;
}

/// Moves a module to the default device, and gives it parameters that the oracle has too.
template <class Module>
std::map<std::string, Array> randomize(Module& module, Samples& samples) {
  std::map<std::string, Array> plain;
  for (const auto& [name, parameter] : module.to(es::default_device()).named_parameters()) {
    const es::Shape shape = parameter.shape();
    const auto drawn = samples.weight({shape.begin(), shape.end()});
    parameter.assign(drawn.tensor);
    plain.emplace(name, drawn.plain);
  }
  return plain;
}

/// Columns `first` up to `first + count` of a matrix.
Array columns(const Array& x, std::int64_t first, std::int64_t count) {
  std::vector<double> values;
  for (std::int64_t row = 0; row < x.shape[0]; ++row) {
    const auto start = x.values.begin() + row * x.shape[1] + first;
    values.insert(values.end(), start, start + count);
  }
  return {{x.shape[0], count}, values};
}

Array column_means(const Array& x) {
  Array means = Array::zeros({x.shape[1]});
  for (std::size_t i = 0; i < x.values.size(); ++i) {
    means.values[i % x.shape[1]] += x.values[i] / double(x.shape[0]);
  }
  return means;
}

Array root(const Array& x) {
  return oracle::map([](double value) { return std::sqrt(value); }, x);
}

}  // namespace

TEST_CASE("reflection names what a module holds, however it is nested", "[nn]") {
  const Block block(4);
  CHECK(names_of(block.named_parameters()) ==
        Names{"conv.weight", "norm.weight", "norm.bias", "gain"});
  CHECK(names_of(block.named_buffers()) ==
        Names{"norm.running_mean", "norm.running_var", "norm.num_batches_tracked"});

  const nn::Linear tied(4, 4, {.bias = false});
  nn::ModuleList list{nn::Sequential{tied, nn::ReLU(), nn::MLP(4, 8, 4)}, tied, block};
  CHECK(names_of(list.named_parameters()) == Names{"0.0.weight", "0.2.0.weight", "0.2.0.bias",
                                                   "0.2.2.weight", "0.2.2.bias", "2.conv.weight",
                                                   "2.norm.weight", "2.norm.bias", "2.gain"});
  CHECK(names_of(Assorted(&tied).named_parameters()) ==
        Names{"pair.1.weight", "either.weight", "borrowed.weight"});
  CHECK(list.parameters().front().is(tied.weight));
  CHECK(list.buffers().size() == 3);
  CHECK(list[2].target<Block>() != nullptr);
  CHECK(list[1].target<Block>() == nullptr);

  CHECK(block.norm.is_training());
  list.eval().to(es::bfloat16);
  CHECK_FALSE(block.norm.is_training());
  CHECK(block.norm.running_var.dtype() == es::bfloat16);
  CHECK(block.norm.num_batches_tracked.dtype() == es::int64);
}

TEST_CASE("rebinding a parameter changes its module, but no expression already built", "[nn]") {
  const nn::Linear layer(2, 1, {.bias = false});
  const nn::Parameter held = layer.parameters().front();
  const auto floats = [](const std::vector<float>& values) { return es::Tensor(values, {1, 2}); };
  held.assign(floats({1, 2}));
  const es::Lazy<es::Tensor> before = layer(floats({3, 4}));
  held.assign(held * -2.f);
  CHECK(before.item() == 11);
  CHECK(layer(floats({3, 4})).item() == -22);
  CHECK_REFUSED(held.assign(es::Tensor(std::vector<float>{1}, {1})), "[1, 2]", "[1]");
  CHECK_REFUSED(layer.bias.value(), "undefined");
}

TEST_CASE("initial values follow the seed, not the order in which they are read", "[nn]") {
  es::manual_seed(5);
  const nn::Linear first(400, 50), second(400, 50);
  es::manual_seed(5);
  nn::Linear again(400, 50);
  CHECK_FALSE(same_bits(second.weight.value(), first.weight.value()));
  CHECK(again.to(es::default_device()).weight.value().device() == es::default_device());
  CHECK(same_bits(again.weight.value().cpu(), first.weight.value()));

  const std::vector<float> values = first.weight.to_vector<float>();
  CHECK(std::ranges::max(values) == Approx(0.05).epsilon(0.01));
  CHECK(std::ranges::min(values) == Approx(-0.05).epsilon(0.01));
}

TEST_CASE("batch norm learns its statistics, and then fuses through erased modules", "[nn]") {
  Samples samples(1);
  const Cloud cloud = samples.cloud({30, 0, 20});
  const auto x = samples.sparse(cloud, {8});
  Block block(8);
  auto plain = randomize(block, samples);
  const Array h = oracle::subm_conv(cloud.voxels, x.plain, plain.at("conv.weight"));
  const auto expected = [&](const Array& mean, const Array& variance) {
    const Array normal = (h - mean) / root(variance + 1e-5);
    return x.plain + plain.at("gain") * oracle::map(oracle::relu, normal * plain.at("norm.weight") +
                                                                      plain.at("norm.bias"));
  };
  const Array mean = column_means(h), variance = column_means((h - mean) * (h - mean));
  CHECK(agrees(block(x.tensor), expected(mean, variance)));

  const Array running_mean = 0.1 * mean, running_var = 0.9 + 0.1 * variance * (50. / 49);
  CHECK(agrees(block.norm.running_mean, running_mean));
  CHECK(agrees(block.norm.running_var, running_var));

  nn::Sequential net{nn::Identity(), block, [](const Sparse& y) { return y * 2.f; }};
  const Sparse y = net.eval()(x.tensor);
  CHECK(agrees(y, 2 * expected(running_mean, running_var)));
  CHECK(warm_launches(y) == 1);
  CHECK(block.norm.num_batches_tracked.item<int>() == 1);
}

TEST_CASE("norms keep their input's dtype", "[nn]") {
  const es::Tensor x = upload(Array({2, 4}, {3, -3, 3, -3, 1, 1, -1, -1}), es::float16);
  const es::Device device = x.device();
  const Array signs({2, 4}, {1, -1, 1, -1, 1, 1, -1, -1});
  Together all;
  all.expect("layer", nn::LayerNorm(4).to(device)(x), signs, nearly(es::float16));
  all.expect("rms", nn::RMSNorm(4).to(device)(x), signs, nearly(es::float16));
  CHECK(all.agree());
  CHECK(nn::RMSNorm(4, {.affine = false}).eps == 1e-6f);
  CHECK(nn::GroupNorm(2, 4).to(device)(x).dtype() == es::float16);
  CHECK(nn::BatchNorm(4).to(device).eval()(x).dtype() == es::float16);
}

TEST_CASE("a transformer block agrees with plain loops", "[nn]") {
  Samples samples(2);
  const Cloud cloud = samples.cloud({9, 0, 14});
  const auto x = samples.sparse(cloud, {16});
  nn::SparseTransformerBlock block(
      16, 2, {.attention = {.attn_mode = nn::AttentionMode::windowed, .window_size = 2}});
  const auto plain = randomize(block, samples);
  const auto linear = [&](const Array& input, const std::string& name) {
    return oracle::linear(input, plain.at(name + ".weight")) + plain.at(name + ".bias");
  };

  const oracle::Labels windows = oracle::window_labels(cloud.voxels, {2, 2, 2}, {0, 0, 0});
  const Array qkv = linear(oracle::layer_norm(x.plain, 1e-6), "attn.to_qkv");
  const auto part = [&](int i) { return columns(qkv, 16 * i, 16).reshaped({23, 2, 8}); };
  const Array mixed = oracle::attention(part(0), part(1), part(2), windows, windows);
  const Array h = x.plain + linear(mixed.reshaped({23, 16}), "attn.to_out");
  const Array hidden = linear(oracle::layer_norm(h, 1e-6), "mlp.mlp.0");
  CHECK(agrees(block(x.tensor), h + linear(oracle::map(oracle::gelu_tanh, hidden), "mlp.mlp.2"),
               nearly(es::float32, 1e-4)));
}

TEST_CASE("convolution modules reach the voxels and widths that their options say", "[nn]") {
  const es::Device device = es::default_device();
  const es::SparseTensor x(upload(Array::zeros({2, 4})),
                           upload(oracle::Voxels{{0, 0, 0, 0}, {0, 1, 1, 1}}));
  nn::SparseConv3d down(4, 6, 2, {.stride = 2, .groups = 2});
  CHECK(down.weight.shape() == es::Shape{6, 2, 2, 2, 2});
  const Sparse coarse = down.to(device)(x);
  CHECK(coarse.feats().shape() == es::Shape{1, 6});
  CHECK(nn::SparseInverseConv3d(6, 3, 2).to(device)(coarse).coordinate_set() == x.coordinate_set());
  CHECK(nn::SparseConvTranspose3d(6, 3, 2, {.stride = 2}).to(device)(coarse).rows() == 8);
  // Fewer groups would fit these channels, and the op alone would take them.
  CHECK_REFUSED(down(es::slice(x, 1, {0, 2})), "expects 4 channels, input has 2");
}

TEST_CASE("modules refuse sizes that cannot work", "[nn]") {
  using nn::AttentionMode;
  using Attention = nn::SparseMultiHeadAttention;
  CHECK_REFUSED(nn::Linear(0, 4), "Linear", "in_features", "0");
  CHECK_REFUSED(nn::SparseConv3d(5, 4, 3, {.groups = 2}), "in_channels (5)", "groups (2)");
  CHECK_REFUSED(nn::SparseConv3d(4, 4, 3, {.stride = 0}), "SparseConv3d", "stride");
  CHECK_REFUSED(nn::SparseConv3d(4, 4, 3, {.dilation = 0}), "SparseConv3d", "dilation");
  CHECK_REFUSED(nn::SparseConvTranspose3d(4, 4, 3, {.padding = -1}), "Transpose3d", "padding");
  CHECK_REFUSED(nn::SparseInverseConv3d(4, 4, 101), "SparseInverseConv3d", "taps");
  CHECK_REFUSED(nn::SparseDownsample(0), "SparseDownsample", "factor");
  CHECK_REFUSED(nn::SparseChannel2Spatial(-2), "SparseChannel2Spatial", "factor");
  CHECK_REFUSED(nn::LayerNorm(4, {.eps = -1}), "LayerNorm", "eps", "-1");
  CHECK_REFUSED(nn::LayerNorm(4)(es::Tensor()), "LayerNorm: ", "undefined");
  CHECK_REFUSED(Attention(8, 2, {.shift_window = 4}), "shift_window", "attn_mode");
  CHECK_REFUSED(Attention(8, 2, {.use_rope = true, .rope_freq = {1, 0}}), "rope_freq");
  CHECK_REFUSED(nn::GroupNorm(3, 8), "num_channels (8)", "num_groups (3)");
  CHECK_REFUSED(nn::SparseConvNeXtBlock3d(8, 0.01), "mlp_ratio");
  CHECK_REFUSED(nn::SparseResBlockS2C3d(3, 12), "out_channels (12)");
  CHECK_REFUSED(Attention(10, 4), "channels (10)", "num_heads (4)");
  CHECK_REFUSED(Attention(8, 2, {.attn_mode = AttentionMode::windowed}), "window_size");
  CHECK_REFUSED(Attention(8, 2, {.window_size = 4}), "window_size", "attn_mode");
  CHECK_REFUSED(Attention(8, 2, {.attn_mode = AttentionMode::double_windowed, .window_size = 3}),
                "even");
  CHECK_REFUSED(Attention(8, 2, {.ctx_channels = 4, .use_rope = true}), "cross-attention", "rope");
  CHECK_REFUSED(nn::Linear(2, 2).to(es::int32), "floating-point");

  const es::SparseTensor x(es::zeros({1, 8}), es::Tensor(std::vector<int>(4), {1, 4}));
  CHECK_REFUSED(nn::LayerNorm(4, {.affine = false})(x), "expects 4 channels, input has 8");
  CHECK_REFUSED(nn::MultiHeadRMSNorm(8, 1)(x), "[1, 8]", "a row is [8]");
  CHECK_REFUSED(Attention(8, 2, {.ctx_channels = 4})(x), "needs a context");
  CHECK_REFUSED(nn::SparseResBlockC2S3d(8, 8, {.pred_subdiv = false})(x), "needs a guide");
  CHECK_REFUSED(nn::ModulatedSparseTransformerBlock(8, 2, {.share_mod = true})(x, x.feats()),
                "[items, 48]", "[1, 8]");
}

TEST_CASE("a checkpoint restores every tensor, without running a kernel", "[nn]") {
  const Folder folder;
  const std::string path = folder.path("block.safetensors");
  Samples samples(3);
  Block saved(4), loaded(4);
  randomize(saved, samples);
  saved.save(path);

  CHECK(work_of([&] { loaded.to(es::default_device()).load(path); }).launches == 0);
  // The module owes nothing to the file any more.
  std::filesystem::resize_file(path, 0);
  const nn::StateDict state = loaded.state_dict();
  CHECK(state.size() == 7);
  for (const auto& [name, tensor] : saved.state_dict()) CHECK(same_bits(state.at(name), tensor));

  nn::Linear narrow(2, 1, {.bias = false});
  narrow.to(es::float16)
      .load_state_dict({{"weight", es::Tensor(std::vector{1.f, 2049.f}, {1, 2})}});
  CHECK(narrow.weight.to_vector<float>() == std::vector{1.f, 2048.f});
}

TEST_CASE("a checkpoint that does not fit lists every fault, and changes nothing", "[nn]") {
  Block block(4);
  const es::Tensor before = block.conv.weight.value();
  nn::StateDict state = Block(4).state_dict();
  state.erase("gain");
  state.erase("norm.running_var");
  state["norm.bias"] = before;
  state["norm.num_batches_tracked"] = es::zeros({});
  state["stray"] = before;
  CHECK_REFUSED(block.load_state_dict(state), "missing: gain [4]", "missing: norm.running_var",
                "misshapen: norm.bias is [4, 3, 3, 3, 4], not [4]", "extra: stray",
                "mistyped: norm.num_batches_tracked");
  CHECK(same_bits(block.conv.weight.value(), before));
}

TEST_CASE("a mapped file may be misaligned, but not cut short", "[nn]") {
  const Folder folder;
  std::string header = R"({"a":{"dtype":"F32","shape":[2],"data_offsets":[0,8]}})";
  header.resize(GENERATE(56, 57), ' ');
  const std::string bytes = packed(Endian::little, std::uint64_t{header.size()}) + header +
                            packed(Endian::little, 1.5f, -2.f);
  const es::Tensor a = es::map_safetensors(folder.write("whole", bytes)).at("a");
  CHECK((a * -2.f).to_vector<float>() == std::vector{-3.f, 4.f});
  CHECK_REFUSED(es::map_safetensors(folder.write("cut", bytes.substr(0, bytes.size() - 1))),
                "truncated");
}
