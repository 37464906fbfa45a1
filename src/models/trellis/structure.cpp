#include "espalier/models/trellis/structure.hpp"

namespace espalier::models::trellis {
namespace {

using Conv = SparseStructureDecoder::Conv;

struct ResBlock3d : nn::ModuleBase<ResBlock3d> {
  BOOST_HANA_DEFINE_STRUCT(ResBlock3d, (nn::LayerNorm, norm1), (nn::LayerNorm, norm2),
                           (Conv, conv1), (Conv, conv2));

  explicit ResBlock3d(int channels)
      : norm1(channels), norm2(channels), conv1(channels, channels), conv2(channels, channels) {
    nn::init::zeros(conv2.weight);
  }

  Dense operator()(const Dense& x) const {
    return x.to(conv2.weight.dtype()) + conv2(silu(norm2(conv1(silu(norm1(x))))));
  }
};

struct UpsampleBlock3d : nn::ModuleBase<UpsampleBlock3d> {
  BOOST_HANA_DEFINE_STRUCT(UpsampleBlock3d, (Conv, conv));

  UpsampleBlock3d(int in_channels, int out_channels) : conv(in_channels, 8 * out_channels) {}

  Dense operator()(const Dense& x) const { return pixel_shuffle(conv(x), 2, Channels::last); }
};

std::vector<int> widths_of(const Config& args) {
  std::vector<int> widths;
  for (const Config& width : args["channels"].list()) widths.push_back(width.as<int>());
  if (widths.empty() || widths.size() > 12)
    args["channels"].refuse("must have from 1 to 12 entries");
  return widths;
}

}  // namespace

SparseStructureFlowModel::SparseStructureFlowModel(const Config& args)
    : SLatFlowModel(args), resolution(args.get<int>("resolution")) {
  if (resolution < 1) args["resolution"].refuse("must be positive");
}

CoordinateSet SparseStructureFlowModel::cells(std::int64_t items) const {
  return from_dense(ones({items, resolution, resolution, resolution, 1})).coordinate_set();
}

Conv::Conv(int in_channels, int out_channels)
    : weight(zeros({out_channels, in_channels, 3, 3, 3})), bias(zeros({out_channels})) {
  nn::init::fan_in_uniform(weight);
}

Dense Conv::operator()(const Dense& x) const {
  return conv3d(x.to(weight.dtype()), weight, bias, 1, 1, 1, 1, Channels::last);
}

SparseStructureDecoder::SparseStructureDecoder(const Config& args)
    : input_layer(args.get<int>("latent_channels"), widths_of(args).front()) {
  args.allow({"out_channels", "latent_channels", "num_res_blocks", "channels",
              "num_res_blocks_middle", "norm_type", "use_fp16"});
  args.choice("norm_type", {"layer"});
  const std::vector<int> widths = widths_of(args);
  for (int i = args.get("num_res_blocks_middle", 2); i > 0; --i)
    middle_block.push_back(ResBlock3d(widths.front()));
  for (std::size_t level = 0; level < widths.size(); ++level) {
    if (level > 0) {
      blocks.push_back(UpsampleBlock3d(widths[level - 1], widths[level]));
      upscaling *= 2;
    }
    for (int i = args.get<int>("num_res_blocks"); i > 0; --i)
      blocks.push_back(ResBlock3d(widths[level]));
  }
  out_layer = {nn::LayerNorm(widths.back()), nn::SiLU(),
               Conv(widths.back(), args.get<int>("out_channels"))};
  if (args.get("use_fp16", false)) convert_to(float16);
}

void SparseStructureDecoder::convert_to(DType torso) {
  convert_products(middle_block.named_parameters(), torso);
  convert_products(blocks.named_parameters(), torso);
}

Dense SparseStructureDecoder::operator()(const Dense& latent) const {
  return out_layer(blocks(middle_block(input_layer(latent))).to(latent.dtype()));
}

CoordinateSet occupied_cells(const Dense& logits, int resolution) {
  const Shape shape = logits.shape();
  if (shape.rank() != 5 || resolution < 1 || shape[1] % resolution != 0) {
    throw Error("the structure's logits, " + to_string(shape) + ", do not divide into a grid of " +
                std::to_string(resolution));
  }
  const Dense most = max_pool3d(logits, shape[1] / resolution, {}, 0, 1, false, Channels::last);
  return from_dense(most > 0).coordinate_set();
}

}  // namespace espalier::models::trellis
