// Point Transformer V3, small. bench/point_transformer.py holds it against Pointcept's own code.
#include "espalier/models/point_transformer.hpp"

#include "core/counters.hpp"
#include "espalier/optim.hpp"
#include "oracle/attention.hpp"
#include "oracle/order.hpp"
#include "support/remembering.hpp"
#include "support/testing.hpp"

namespace {

es::models::PointTransformerV3Config small_transformer() {
  return {.in_channels = 3,
          .stride = {2},
          .enc_depths = {1, 1},
          .enc_channels = {16, 16},
          .enc_num_head = {1, 1},
          .enc_patch_size = {16, 16},
          .dec_depths = {1},
          .dec_channels = {16},
          .dec_num_head = {1},
          .dec_patch_size = {16}};
}

/// The oracle's layers, with a model's weights.
struct PlainTransformer {
  es::nn::StateDict state;

  Array at(const std::string& name) const { return download(state.at(name)); }
  Array linear(const std::string& name, const Array& x) const {
    return oracle::linear(x, at(name + ".weight")) + at(name + ".bias");
  }
  /// New batch norms only divide by the root of 1 + eps.
  static Array activated(const Array& x) { return map(oracle::gelu, x / std::sqrt(1.001)); }

  Array block(const std::string& name, const oracle::Voxels& voxels, Array x,
              const Array& context) const {
    x = x +
        layer_norm(linear(name + "cpe.1", subm_conv(voxels, context, at(name + "cpe.0.weight")) +
                                              at(name + "cpe.0.bias")));
    const std::int64_t rows = std::ssize(voxels);
    Array cells = Array::zeros({rows, 3}), hidden = Array::zeros({rows, rows, 1});
    for (std::int64_t i = 0; i < 3 * rows; ++i) cells.values[i] = voxels[i / 3][1 + i % 3];
    const Array codes = z_order(cells, 8);
    std::vector<std::int64_t> rank(rows), length(rows);
    for (std::int64_t pair = 0; pair < rows * rows; ++pair) {
      const std::int64_t i = pair / rows, j = pair % rows;
      if (voxels[i][0] != voxels[j][0]) continue;
      ++length[i];
      rank[i] += int(codes.values[j] < codes.values[i]);
    }
    for (std::int64_t pair = 0; pair < rows * rows; ++pair) {
      const std::int64_t i = pair / rows, end = std::min(rank[i] / 16 * 16 + 16, length[i]);
      if (rank[pair % rows] >= end || rank[pair % rows] < end - 16) hidden.values[pair] = -INFINITY;
    }
    oracle::Labels items;
    for (const oracle::Voxel& voxel : voxels) items.push_back({voxel[0]});
    const Array qkv = linear(name + "attn.qkv", layer_norm(x)).reshaped({rows, 3, 16});
    const Array mixed = biased_attention(take(qkv, 1, {0}), take(qkv, 1, {1}), take(qkv, 1, {2}),
                                         items, items, hidden);
    x = x + linear(name + "attn.proj", mixed.reshaped({rows, 16}));
    return x +
           linear(name + "mlp.0.fc2", map(oracle::gelu, linear(name + "mlp.0.fc1", layer_norm(x))));
  }

  Array operator()(const oracle::Voxels& fine, Array x) const {
    x = activated(subm_conv(fine, x, at("embedding.stem.conv.weight")));
    x = block("enc.enc0.block0.", fine, x, x);
    std::map<oracle::Voxel, oracle::Indices> children;
    for (std::int64_t row = 0; row < std::ssize(fine); ++row)
      children[{fine[row][0], fine[row][1] / 2, fine[row][2] / 2, fine[row][3] / 2}].push_back(row);
    oracle::Voxels coarse;
    std::vector<oracle::Indices> groups;
    oracle::Indices parents(fine.size());
    for (const auto& [parent, rows] : children) {
      for (const std::int64_t row : rows) parents[row] = std::ssize(coarse);
      coarse.push_back(parent);
      groups.push_back(rows);
    }
    Array y = activated(
        reduce_groups(linear("enc.enc1.down.proj", x), groups, oracle::statistic(Reduction::max)));
    y = activated(linear("dec.dec0.up.proj.0", block("enc.enc1.block0.", coarse, y, y)));
    const Array skip = activated(linear("dec.dec0.up.proj_skip.0", x));
    return block("dec.dec0.block0.", fine, skip + y.take(parents), skip);
  }
};

/// Trains on scans of ever-changing sizes, and returns the kernels that steps after the 20th added.
std::int64_t train_transformer(int steps, std::int64_t least, std::int64_t most) {
  es::manual_seed(0);
  es::models::PointSegmentor model(3, small_transformer());
  es::optim::AdamW optimizer(model.to(es::default_device()).parameters(), {.lr = 5e-3f});
  Samples samples(2);
  std::int64_t settled = 0;
  std::vector<float> losses;
  for (int step = 1; step <= steps; ++step) {
    oracle::Sizes lengths(1 + samples.below(3));
    for (std::int64_t& length : lengths) length = least + samples.below(most - least);
    const es::SparseTensor x = samples.sparse(samples.cloud(lengths), {3}).tensor;
    const es::Tensor labels = es::argmax(x).feats();
    const es::SparseTensor logits = model(x);
    const es::Tensor loss = es::cross_entropy(logits, labels) + es::lovasz_softmax(logits, labels);
    optimizer.zero_grad();
    loss.backward();
    optimizer.step();
    losses.push_back(loss.item<float>());
    if (step <= 20) settled = es::detail::counters.loads;
  }
  CHECK(losses.back() < losses.front());
  return es::detail::counters.loads - settled;
}

}  // namespace

TEST_CASE_METHOD(Remembering, "Point Transformer V3 agrees with plain loops", "[transformer]") {
  Samples samples(1);
  const Cloud cloud(samples.voxels({70, 0, 9, 32}, 8));
  const auto x = samples.sparse(cloud, {3});
  es::models::PointTransformerV3 model(small_transformer());
  model.to(es::default_device()).eval();
  CHECK(agrees(model(x.tensor), PlainTransformer{model.state_dict()}(cloud.voxels, x.plain),
               nearly(es::float32, 1e-4)));
  CHECK(model(x.tensor[{1}]).rows() == 0);
  CHECK_REFUSED(model(x.tensor.replace(x.tensor, x.tensor.spatial_coords() - 3)), "-3", "negative");
  CHECK_REFUSED(es::models::PointTransformerV3({.stride = {2, 2}}), "stride", "4");
}

TEST_CASE_METHOD(Remembering, "Point Transformer V3 trains", "[.][transformer-trains]") {
  train_transformer(8, 20, 40);
}

TEST_CASE_METHOD(Remembering, "200 steps of Point Transformer V3 add no kernel after the 20th",
                 "[transformer][host]") {
  CHECK(train_transformer(200, 30, 2000) == 0);
}
