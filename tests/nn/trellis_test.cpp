#include <cmath>
#include <set>

#include "espalier/models/trellis/flow.hpp"
#include "espalier/models/trellis/sampler.hpp"
#include "io/folder.hpp"
#include "models/trellis/stages.hpp"
#include "support/testing.hpp"

namespace {

namespace trellis = espalier::models::trellis;
using trellis::Config;
using trellis::FlowEulerSampler;
using Values = std::vector<double>;

const std::string kConfigs = ESPALIER_TRELLIS_CONFIGS;

Config args_of(const std::string& model) {
  return Config::read(kConfigs + model + ".json")["args"];
}

double deviation(const Values& values) {
  double sum = 0, squares = 0;
  for (const double value : values) {
    sum += value / double(values.size());
    squares += value * value / double(values.size());
  }
  return std::sqrt(squares - sum * sum);
}

/// One item's path, under the velocity x² / 4 - t with the condition and t x without.
Values plain_sample(const FlowEulerSampler& sampler, Values x) {
  const double r = sampler.rescale_t, s = sampler.sigma_min;
  const auto time = [&](int step) {
    const double even = double(sampler.steps - step) / sampler.steps;
    return r * even / (1 + (r - 1) * even);
  };
  for (int step = 0; step < sampler.steps; ++step) {
    const double t = time(step), noise = s + (1 - s) * t;
    const bool inside = sampler.guidance_interval[0] <= t && t <= sampler.guidance_interval[1];
    const double w = inside ? sampler.guidance_strength : 1;
    Values conditioned, guided;
    for (const double value : x) {
      const double with = value * value / 4 - t, without = t * value;
      conditioned.push_back((1 - s) * value - noise * with);
      guided.push_back((1 - s) * value - noise * (without + w * (with - without)));
    }
    const double ratio = w == 0 ? 1 : deviation(conditioned) / deviation(guided);
    for (std::size_t i = 0; i < x.size(); ++i) {
      const double clean = guided[i] + sampler.guidance_rescale * (guided[i] * ratio - guided[i]);
      x[i] += (time(step + 1) - t) * ((1 - s) * x[i] - clean) / noise;
    }
  }
  return x;
}

template <class Model>
std::pair<std::size_t, std::int64_t> census(const std::string& name) {
  const auto parameters = Model(args_of("full/" + name)).parameters();
  std::int64_t numbers = 0;
  for (const es::nn::Parameter& parameter : parameters) numbers += parameter.numel();
  return {parameters.size(), numbers};
}

}  // namespace

TEST_CASE("the sampler agrees with plain loops", "[nn]") {
  const FlowEulerSampler sampler = GENERATE(FlowEulerSampler{0.1, 6, 3, 4, 0.7, {0.5, 0.9}},
                                            FlowEulerSampler{0, 3, 1, 2.5, 0, {0, 1}},
                                            FlowEulerSampler{0.1, 4, 0.5, 0, 0.5, {0.3, 1}});
  Samples samples(1);
  const auto x = samples.sparse(samples.cloud({5, 0, 3}), {4});
  const auto split = x.plain.values.begin() + 20;
  Values want = plain_sample(sampler, {x.plain.values.begin(), split});
  for (const double value : plain_sample(sampler, {split, x.plain.values.end()})) {
    want.push_back(value);
  }

  const auto model = [](const es::SparseTensor& at, double t, bool cond) {
    return cond ? trellis::Sparse(at * at / 4 - t) : trellis::Sparse(t * at);
  };
  std::vector<int> steps;
  CHECK(agrees(sampler.sample(model, x.tensor, [&](int done) { steps.push_back(done); }),
               {{8, 4}, want}, nearly(es::float32, 1e-4)));
  CHECK(std::ssize(steps) == sampler.steps);
}

TEST_CASE("a time on the end of the guidance interval is rounded as NumPy rounds it", "[nn]") {
  const auto sampler =
      FlowEulerSampler::from_config(args_of("full/pipeline")["shape_slat_sampler"]);
  CHECK(sampler.times().at(8) == 0.6);
  CHECK(sampler.guidance_interval == std::array{0.6, 1.});
  CHECK_REFUSED(FlowEulerSampler{.steps = 0}.times(), "steps");
}

TEST_CASE("the cascade coarsens its grid until the tokens are under the cap", "[nn]") {
  oracle::Voxels voxels;
  for (int x = 0; x < 512; ++x) voxels.push_back({1, x, 511 - x, 7});
  const es::CoordinateSet fine(upload(voxels));
  // The line crosses one cell in each layer of the grid.
  const auto [cap, grid] = GENERATE(std::pair{97, 96}, std::pair{88, 80}, std::pair{10, 64});
  std::set<oracle::Voxel> cells;
  for (oracle::Voxel voxel : voxels) {
    for (int axis = 1; axis < 4; ++axis) voxel[axis] = (2 * voxel[axis] + 1) * grid / 1024;
    cells.insert(voxel);
  }
  const es::CoordinateSet tokens = trellis::cascade_tokens(fine, 512, 96, cap);
  CHECK(tokens.spatial_shape() == grid);
  CHECK(same_bits(tokens.coords(), upload(oracle::Voxels(cells.begin(), cells.end()))));
}

// The counts are those of TRELLIS.2's own classes, built from the same arguments.
TEST_CASE("the published models have the published sizes, and cost nothing to build",
          "[nn][checkout]") {
  using Census = std::pair<std::size_t, std::int64_t>;
  const es::Stats work = work_of([] {
    CHECK(census<trellis::SLatFlowModel>("shape_flow") == Census{640, 1'292'253'728});
    CHECK(census<trellis::SLatFlowModel>("tex_flow") == Census{640, 1'292'302'880});
    CHECK(census<trellis::FlexiDualGridVaeEncoder>("shape_encoder") == Census{284, 354'385'392});
    CHECK(census<trellis::FlexiDualGridVaeDecoder>("shape_decoder") == Census{292, 474'231'463});
    CHECK(census<trellis::SparseUnetVaeDecoder>("tex_decoder") == Census{284, 474'216'006});
  });
  CHECK(work.launches == 0);
}

TEST_CASE("a decoder follows guides, else the encoder's voxels, else its prediction",
          "[host][checkout]") {
  using Decoder = trellis::FlexiDualGridVaeDecoder;
  const Folder folder;
  Decoder saved(args_of("small/shape_decoder"));
  for (const auto& [name, parameter] : saved.named_parameters()) {
    // Every voxel predicts its first two children.
    if (name.ends_with("to_subdiv.weight")) es::nn::init::zeros(parameter);
    if (name.ends_with("to_subdiv.bias")) {
      parameter.assign(es::Tensor(std::vector<float>{1, 1, -1, -1, -1, -1, -1, -1}, {8}));
    }
  }
  saved.save(folder.path("decoder.safetensors"));
  std::filesystem::copy(kConfigs + "small/shape_decoder.json", folder.path("decoder.json"));
  const auto decoder = trellis::from_pretrained<Decoder>(folder.path("decoder"));
  CHECK_FALSE(decoder.is_training());
  CHECK_REFUSED(trellis::from_pretrained<trellis::SLatFlowModel>(folder.path("decoder")),
                "describes a FlexiDualGridVaeDecoder");

  const es::SparseTensor x(es::ones({3, 3}), es::Tensor(std::vector{0, 1, 2, 3, 0, 0, 0, 0,  //
                                                                    0, 9, 9, 9},
                                                        {3, 4}));
  const es::SparseTensor latent =
      trellis::FlexiDualGridVaeEncoder(args_of("small/shape_encoder"))({x, x});
  CHECK(latent.rows() == 2);
  CHECK(decoder(latent).coordinate_set() == x.coordinate_set());

  const trellis::Decoded predicted = decoder.decode(latent.drop_finer_scales());
  CHECK(es::select(predicted.voxels.coords(), 1, 1).to_vector<int>() ==
        std::vector{0, 1, 2, 3, 8, 9, 10, 11});
  CHECK(decoder.upsample(latent.drop_finer_scales(), 1).rows() == 4);

  const trellis::SparseUnetVaeDecoder guided(args_of("small/tex_decoder"));
  CHECK(guided.decode(latent, predicted.subs).voxels.coordinate_set() ==
        predicted.voxels.coordinate_set());
  CHECK_REFUSED(guided.decode(latent, {predicted.subs[0]}), "1 guides for 2");
}

TEST_CASE("a wrong configuration is refused by its place", "[nn]") {
  const auto flow = [](const std::string& more) {
    return trellis::SLatFlowModel(Config::parse(
        R"({"in_channels": 4, "out_channels": 4, "cond_channels": 4, "num_blocks": 1)" + more));
  };
  CHECK_REFUSED(flow(""), "is not JSON");
  CHECK_REFUSED(flow("}"), "has no 'model_channels'");
  CHECK_REFUSED(flow(R"(, "model_channels": 6.5})"), "config.model_channels", "whole number");
  CHECK_REFUSED(flow(R"(, "model_channels": 64, "heads": 2})"), "unknown key 'heads'");
  CHECK_REFUSED(flow(R"(, "model_channels": 64, "pe_mode": "x"})"), "config.pe_mode", "ape, rope");
  CHECK_REFUSED(Config::read(kConfigs + "absent.json"), "cannot be read", "absent.json");
}

TEST_CASE("a model's activations follow its weights, however those are converted", "[nn]") {
  trellis::SLatFlowModel flow(args_of("small/shape_flow"));
  trellis::SparseUnetVaeDecoder decoder(args_of("small/tex_decoder"));
  for (const es::DType dtype : {es::bfloat16, es::float32}) {
    CHECK(flow.to(dtype).dtype() == dtype);
    CHECK(decoder.to(dtype).dtype() == dtype);
  }
  decoder.convert_to(es::float16);
  CHECK(decoder.dtype() == es::float16);
  CHECK(decoder.from_latent.weight.dtype() == es::float32);
}
