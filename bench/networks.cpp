#include "networks.hpp"

#include <array>
#include <espalier/optim.hpp>
#include <set>
#include <string>

#include "../examples/backbone/synthetic.hpp"
#include "espalier/models/trellis/vae.hpp"

namespace bench {
namespace {

constexpr int kHeadSize = 128, kContextWidth = 1024;

template <class Model>
void name_weights(Operands& random, const Model& model) {
  for (const auto& [name, tensor] : model.state_dict()) random.count(random.name(name, tensor));
}

es::ModelConfig decoder_config(bool small) {
  const std::string sizes =
      small ? R"("model_channels": [64, 32, 32, 16, 16], "num_blocks": [1, 0, 0, 0, 0])"
            : R"("model_channels": [1024, 512, 256, 128, 64], "num_blocks": [4, 16, 8, 4, 0])";
  const auto list = [](const std::string& entry, int count) {
    std::string text = "[" + entry;
    while (--count > 0) text.append(", ").append(entry);
    return text + "]";
  };
  return es::ModelConfig::parse("{" + sizes + R"(, "latent_channels": 32, "block_args": )" +
                                list("{}", 5) + R"(, "block_type": )" +
                                list(R"("SparseConvNeXtBlock3d")", 5) + R"(, "up_block_type": )" +
                                list(R"("SparseResBlockC2S3d")", 4) + "}");
}

using Cell = std::array<int, 4>;

std::vector<Cell> cells_of(const es::Tensor& coords) {
  const std::vector<int> values = coords.to_vector<int>();
  std::vector<Cell> cells(values.size() / 4);
  for (std::size_t at = 0; at < values.size(); ++at) cells[at / 4][at % 4] = values[at];
  return cells;
}

/// The voxels that hold those of `coords` in a grid that is 2^`halvings` times as coarse.
std::set<Cell> coarsened(const es::Tensor& coords, int halvings) {
  std::set<Cell> cells;
  for (const auto& [item, x, y, z] : cells_of(coords)) {
    cells.insert({item, x >> halvings, y >> halvings, z >> halvings});
  }
  return cells;
}

/// For each of the `coarse` voxels, which of its eight children are among `fine`.
es::SparseTensor guide_to(const std::set<Cell>& fine, const es::CoordinateSet& coarse,
                          const es::Tensor& coords) {
  std::vector<float> present;
  for (const auto& [item, x, y, z] : cells_of(coords)) {
    for (int child = 0; child < 8; ++child) {
      const Cell cell{item, 2 * x + child % 2, 2 * y + child / 2 % 2, 2 * z + child / 4};
      present.push_back(fine.contains(cell) ? 1 : 0);
    }
  }
  return {es::Tensor(present, {coarse.rows(), 8}).to(coarse.device()), coarse};
}

es::Tensor ints(const std::vector<std::int64_t>& values) { return {values, {std::ssize(values)}}; }

}  // namespace

Job train_step(Operands& random) {
  const int layers = random.size(12, 2), channels = random.size(128, 16);
  const es::Tensor coords = random.name("coords", random.coords());
  const es::Tensor feats = random.name("feats", random.sparse(channels).feats());
  std::vector<es::nn::Parameter> parameters;
  for (int layer = 0; layer < layers; ++layer) {
    const std::string number = std::to_string(layer);
    parameters.emplace_back(
        random.name("weight." + number, random.dense({channels, 3, 3, 3, channels}, 0.02f)));
    parameters.emplace_back(random.name("bias." + number, random.dense({channels}, 0.1f)));
  }
  const auto optimizer = std::make_shared<es::optim::AdamW>(parameters);
  return [=]() -> Results {
    es::SparseTensor h(feats, coords);
    for (std::size_t at = 0; at < parameters.size(); at += 2) {
      h = h + es::subm_conv(es::silu(es::layer_norm(h)), parameters[at], parameters[at + 1]);
    }
    const es::Tensor loss = es::square(h.float32()).mean();
    optimizer->zero_grad();
    loss.backward();
    optimizer->step();
    return {loss.detach()};
  };
}

Job backbone(Operands& random) {
  es::VoxelizeOptions grid = second::kKitti;
  if (random.small) grid.range = {{6.4f, -1.6f, -3}, {9.6f, 1.6f, 1.1f}};
  const es::Device device = random.coords().device();
  const es::Tensor points = random.scan.empty()
                                ? second::street_scan()
                                : es::load_points(random.scan, {.columns = 4}).points;
  const es::SparseTensor voxels = es::voxelize(points, grid).voxels;
  const es::Int3 extent = voxels.spatial_shape();
  const auto on_device = [&](const std::string& name, const es::Tensor& values) {
    const es::Tensor converted = values.to(random.dtype());
    random.count(converted);
    return random.name(name, converted.to(device));
  };
  const es::Tensor feats = on_device("feats", voxels.feats());
  const es::Tensor coords = random.name("coords", voxels.coords().to(device));
  random.name("grid", ints({extent.x, extent.y, extent.z}));

  std::vector<second::Layer> layers = second::Backbone(second::seeded_checkpoint(4, {})).layers();
  for (std::size_t at = 0; at < layers.size(); ++at) {
    auto& [block, weight, bias] = layers[at];
    const std::string number = std::to_string(at);
    weight = on_device("weight." + number, weight);
    bias = on_device("bias." + number, bias);
    random.name("stride." + number, ints({block.stride.x, block.stride.y, block.stride.z}));
    random.name("padding." + number, ints({block.padding.x, block.padding.y, block.padding.z}));
  }
  return [=]() -> Results {
    es::SparseTensor x(feats, es::CoordinateSet(coords, {.grid = extent}));
    for (const second::Layer& layer : layers) x = layer(x, layer.weight);
    return {second::birds_eye_view(x)};
  };
}

Job decoder(Operands& random) {
  trellis::FlexiDualGridVaeDecoder model(decoder_config(random.small));
  randomize(model.named_parameters());
  model.convert_to(random.dtype());
  const es::Device device = random.coords().device();
  model.to(device).eval();
  name_weights(random, model);

  std::vector<int> coarsest;
  for (const Cell& cell : coarsened(random.coords(), model.subdivisions())) {
    coarsest.insert(coarsest.end(), cell.begin(), cell.end());
  }
  const std::int64_t rows = std::ssize(coarsest) / 4;
  const es::Tensor coords = random.name("coords", es::Tensor(coarsest, {rows, 4}).to(device));
  const es::Tensor feats = random.name("feats", random.dense({rows, 32}).float32());

  std::vector<es::SparseTensor> guides;
  es::SparseTensor level(feats, coords);
  for (int left = model.subdivisions() - 1; left >= 0; --left) {
    const es::SparseTensor guide =
        guide_to(coarsened(random.coords(), left), level.coordinate_set(), level.coords());
    random.name("guide." + std::to_string(guides.size()), guide.feats());
    guides.push_back(guide);
    level = es::upsample(guide, 2, guide > 0);
  }
  return [=]() -> Results {
    return {model.decode(es::SparseTensor(feats, coords), guides).voxels.feats()};
  };
}

Job flow(Operands& random, int tokens) {
  const int heads = random.size(12, 1), channels = heads * kHeadSize, side = random.size(16, 2);
  auto block = flow_block(heads);
  randomize(block.named_parameters());
  trellis::convert_products(block.named_parameters(), random.dtype());
  const es::Device device = random.coords().device();
  block.to(device).eval();
  name_weights(random, block);

  const auto box = es::SparseTensor::full({0, 0, 0, side - 1, side - 1, tokens / 256 - 1}, {1}, 0);
  const es::Tensor coords = random.name("coords", box.coords().to(device));
  const es::Tensor feats = random.name("feats", random.dense({box.rows(), channels}));
  const es::Tensor mod = random.name("mod", random.dense({1, 6 * channels}, 0.1f));
  // The context has the length of the image encoder's tokens.
  const es::Tensor context =
      random.name("context", random.dense({1, random.size(1029, 9), kContextWidth}));
  return
      [=]() -> Results { return {block(es::SparseTensor(feats, coords), mod, context).feats()}; };
}

es::nn::ModulatedSparseTransformerCrossBlock flow_block(int heads) {
  return {heads * kHeadSize,
          kContextWidth,
          heads,
          {.mlp_ratio = 5.3334,
           .attention = {.use_rope = true, .qk_rms_norm = true},
           .qk_rms_norm_cross = true,
           .share_mod = true}};
}

void randomize(const es::nn::Named<es::nn::Parameter>& parameters) {
  for (const auto& [name, parameter] : parameters) {
    if (name.ends_with("weight") && parameter.ndim() > 1) es::nn::init::fan_in_uniform(parameter);
  }
}

}  // namespace bench
