// The stages of Point Transformer V3, and the U that joins them.
#include <bit>
#include <numeric>

#include "core/text.hpp"
#include "models/point_transformer/block.hpp"

namespace espalier::models {
namespace {

using Config = PointTransformerV3Config;
using Voxels = Lazy<SparseTensor>;

constexpr nn::BatchNormOptions kPointNorm{.eps = 1e-3f, .momentum = 0.01f};

const Config& checked(const Config& config) {
  const auto refuse = [](const auto&... words) { detail::fail("PointTransformerV3", words...); };
  const std::size_t stages = config.enc_depths.size();
  if (stages == 0 || config.order.empty()) refuse("enc_depths and order must not be empty");
  const auto check = [&](const char* name, const Config::PerStage& values, std::size_t count) {
    if (values.size() != count)
      refuse(name, " has ", values.size(), " entries, but ", stages, " stages need ", count);
    for (const int value : values) {
      if (value < 1) refuse(name, " must be positive, but has ", value);
    }
  };
  const auto check_half = [&](const std::string& half, std::size_t count, const auto& depths,
                              const auto& channels, const auto& heads, const auto& patch_sizes) {
    check((half + "_depths").c_str(), depths, count);
    check((half + "_channels").c_str(), channels, count);
    check((half + "_num_head").c_str(), heads, count);
    check((half + "_patch_size").c_str(), patch_sizes, count);
    for (std::size_t s = 0; s < count; ++s) {
      if (channels[s] % heads[s] != 0)
        refuse(heads[s], " heads do not divide the ", channels[s], " channels of ", half, s);
    }
  };
  check("stride", config.stride, stages - 1);
  for (const int stride : config.stride) {
    if (!std::has_single_bit(unsigned(stride)))
      refuse("the stride ", stride, " is no power of two");
  }
  check_half("enc", stages, config.enc_depths, config.enc_channels, config.enc_num_head,
             config.enc_patch_size);
  if (!config.cls_mode) {
    check_half("dec", stages - 1, config.dec_depths, config.dec_channels, config.dec_num_head,
               config.dec_patch_size);
  }
  return config;
}

/// The rate of `DropPath`, which rises evenly over the blocks of all stages.
float drop_rate(const Config& config, const Config::PerStage& depths, int stage, int block) {
  const int before = std::reduce(depths.begin(), depths.begin() + stage, block);
  return config.drop_path * float(before) /
         float(std::max(std::reduce(depths.begin(), depths.end()) - 1, 1));
}

std::vector<Curve> shuffled(const std::vector<Curve>& curves) {
  std::vector<Curve> result;
  for (const auto at : Tensor(argsort(rand({std::ssize(curves)}))).to_vector<std::int64_t>())
    result.push_back(curves[at]);
  return result;
}

nn::Sequential projection(int in, int out) {
  return {nn::Linear(in, out), nn::BatchNorm(out, kPointNorm), nn::GELU()};
}

void collect_blocks(const detail::Collector& stage, const std::vector<PointBlock>& blocks) {
  for (std::size_t i = 0; i < blocks.size(); ++i)
    (stage / ("block" + std::to_string(i)))(blocks[i]);
}

}  // namespace

struct PointPooling : nn::ModuleBase<PointPooling> {
  BOOST_HANA_DEFINE_STRUCT(PointPooling, (nn::Linear, proj), (nn::Sequential, norm));

  PointPooling(int in, int out) : proj(in, out), norm{nn::BatchNorm(out, kPointNorm)} {}

  Voxels operator()(const Voxels& x, int factor) const {
    return gelu(norm(downsample(proj(x), factor, Reduction::max)));
  }
};

struct PointTransformerV3::EncoderStage {
  std::optional<PointPooling> down;
  std::vector<PointBlock> blocks;
};

struct PointTransformerV3::DecoderStage {
  nn::Sequential proj, proj_skip;
  std::vector<PointBlock> blocks = {};
};

PointTransformerV3::PointTransformerV3(const Config& config)
    : config_(checked(config)),
      stem_conv_(config.in_channels, config.enc_channels[0], 5, {.bias = false}),
      stem_norm_(config.enc_channels[0], kPointNorm),
      encoder_(config.enc_depths.size()) {
  const int last = int(encoder_.size()) - 1;
  for (int s = 0; s <= last; ++s) {
    if (s > 0) encoder_[s].down.emplace(config.enc_channels[s - 1], config.enc_channels[s]);
    for (int i = 0; i < config.enc_depths[s]; ++i) {
      encoder_[s].blocks.emplace_back(config.enc_channels[s], config.enc_num_head[s],
                                      drop_rate(config, config.enc_depths, s, i), config);
    }
  }
  for (int s = 0; s < last && !config.cls_mode; ++s) {
    const int channels = config.dec_channels[s],
              coarser = s + 1 < last ? config.dec_channels[s + 1] : config.enc_channels[last];
    decoder_.push_back(
        {projection(coarser, channels), projection(config.enc_channels[s], channels)});
    for (int i = config.dec_depths[s] - 1; i >= 0; --i) {
      decoder_[s].blocks.emplace_back(channels, config.dec_num_head[s],
                                      drop_rate(config, config.dec_depths, s, i), config);
    }
  }
}

PointTransformerV3::PointTransformerV3(const PointTransformerV3& other) = default;
PointTransformerV3& PointTransformerV3::operator=(const PointTransformerV3& other) = default;
PointTransformerV3::~PointTransformerV3() = default;

int PointTransformerV3::out_channels() const {
  return decoder_.empty() ? config_.enc_channels.back() : config_.dec_channels.front();
}

Voxels PointTransformerV3::operator()(const Voxels& input) const {
  const auto [low, high] = espalier::eval(min(input.spatial_coords()), max(input.spatial_coords()));
  if (low.item<int>() < 0) {
    detail::fail("PointTransformerV3", "a coordinate is ", low.item<int>(),
                 ", but none may be negative: subtract the lowest");
  }
  struct Scale {
    Serialization voxels;
    Voxels skip;
    int factor = 1;
  };
  std::vector<Scale> scales;
  int depth = int(std::bit_width(unsigned(high.item<int>())));

  Voxels x = gelu(stem_norm_(stem_conv_(input)));
  for (std::size_t s = 0; s < encoder_.size(); ++s) {
    const auto& [down, blocks] = encoder_[s];
    if (down) {
      // As in Pointcept, a stride that is wider than the whole cloud merges nothing.
      const int factor = config_.stride[s - 1] <= 1 << depth ? config_.stride[s - 1] : 1;
      x = (*down)(x, scales.back().factor = factor);
      depth -= std::countr_zero(unsigned(factor));
    }
    const bool shuffle = is_training() && config_.shuffle_orders;
    Serialization voxels(x, depth, shuffle ? shuffled(config_.order) : config_.order);
    for (std::size_t i = 0; i < blocks.size(); ++i)
      x = blocks[i](x, x, voxels.patches(i, config_.enc_patch_size[s]));
    // Two later statements read this. If it stayed lazy, each would differentiate the whole stage.
    x = SparseTensor(x);
    scales.push_back({std::move(voxels), x});
  }
  for (int s = int(decoder_.size()) - 1; s >= 0; --s) {
    const auto& [proj, proj_skip, blocks] = decoder_[s];
    // In Pointcept the first block's convolution reads the skip alone, and its weights expect that.
    const Voxels skip = proj_skip(scales[s].skip);
    x = skip + upsample(proj(x), scales[s].factor);
    for (std::size_t i = 0; i < blocks.size(); ++i)
      x = blocks[i](x, i == 0 ? skip : x, scales[s].voxels.patches(i, config_.dec_patch_size[s]));
  }
  return x;
}

void PointTransformerV3::espalier_detail_collect(const detail::Collector& collector) const {
  (collector / "embedding.stem.conv")(stem_conv_);
  (collector / "embedding.stem.norm")(stem_norm_);
  for (std::size_t s = 0; s < encoder_.size(); ++s) {
    const detail::Collector stage = collector / ("enc.enc" + std::to_string(s));
    (stage / "down")(encoder_[s].down);
    collect_blocks(stage, encoder_[s].blocks);
  }
  for (int s = int(decoder_.size()) - 1; s >= 0; --s) {
    const detail::Collector stage = collector / ("dec.dec" + std::to_string(s));
    (stage / "up.proj")(decoder_[s].proj);
    (stage / "up.proj_skip")(decoder_[s].proj_skip);
    collect_blocks(stage, decoder_[s].blocks);
  }
}

}  // namespace espalier::models
