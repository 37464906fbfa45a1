// consumer FOLDER: runs the model in a Hugging Face-style folder, and fails unless that takes one
// kernel and agrees with plain loops. It first writes the weights, as shards.
#include <algorithm>
#include <espalier/nn.hpp>
#include <fstream>
#include <iostream>

namespace es = espalier;
namespace nn = es::nn;

namespace {

struct Block : nn::ModuleBase<Block> {
  BOOST_HANA_DEFINE_STRUCT(Block, (nn::SparseConv3d, conv));

  explicit Block(const es::ModelConfig& config)
      : conv(config.get<int>("channels"), config.get<int>("channels"),
             config.get("kernel_size", 3)) {}

  es::Lazy<es::SparseTensor> operator()(const es::Lazy<es::SparseTensor>& x) const {
    return x + es::relu(conv(x));
  }
};

constexpr int kRows = 5000, kChannels = 4, kTaps = 27;

/// Small whole numbers, whose sums are exact.
std::vector<float> numbers(int count) {
  std::vector<float> values(count);
  for (int i = 0; i < count; ++i) values[i] = float(i * 5 % 11 - 5);
  return values;
}

const std::vector<float> feats = numbers(kRows * kChannels), bias = numbers(kChannels),
                         weight = numbers(kChannels * kTaps * kChannels);

void write_shards(const std::string& folder) {
  const es::Tensor filters(weight, {kChannels, 3, 3, 3, kChannels});
  es::save_safetensors(folder + "/a.safetensors", {{{"conv.weight", filters}}});
  es::save_safetensors(folder + "/b.safetensors", {{{"conv.bias", es::Tensor(bias, {kChannels})}}});
  std::ofstream(folder + "/model.safetensors.index.json")
      << R"({"weight_map": {"conv.weight": "a.safetensors", "conv.bias": "b.safetensors"}})";
}

/// The voxels lie in a line along z, so only the three central taps find any.
float expected(int row, int out) {
  float sum = bias[out];
  for (int other = std::max(row - 1, 0); other < std::min(row + 2, kRows); ++other) {
    const int tap = kTaps / 2 + other - row;
    for (int in = 0; in < kChannels; ++in) {
      sum += weight[(out * kTaps + tap) * kChannels + in] * feats[other * kChannels + in];
    }
  }
  return feats[row * kChannels + out] + std::max(sum, 0.f);
}

}  // namespace

int main(int argc, char** argv) try {
  const std::string folder = argc > 1 ? argv[1] : ".";
  write_shards(folder);
  std::vector<int> coords;
  for (int row = 0; row < kRows; ++row) coords.insert(coords.end(), {0, 0, 0, row});
  const es::SparseTensor x(es::Tensor(feats, {kRows, kChannels}), es::Tensor(coords, {kRows, 4}));

  const auto block = nn::from_pretrained<Block>(folder);
  es::SparseTensor y = block(x);
  const auto cold = es::stats().launches;
  y = block(x);
  const auto launches = es::stats().launches - cold;

  const std::vector<float> values = y.feats().to_vector<float>();
  int wrong = 0;
  for (int i = 0; i < kRows * kChannels; ++i) {
    wrong += values.at(i) != expected(i / kChannels, i % kChannels);
  }
  std::cout << launches << " kernel, " << es::stats().compiles << " compiled, " << wrong
            << " values wrong\n";
  return launches == 1 && wrong == 0 ? 0 : 1;
} catch (const es::Error& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
