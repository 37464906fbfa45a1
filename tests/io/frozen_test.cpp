// The files in frozen/ were written by the first release, and users have files like them. If one of
// these tests fails, mend the reader: never write the file again.
#include <filesystem>

#include "io/folder.hpp"
#include "io/frozen/layers.hpp"
#include "io/frozen/run.hpp"
#include "support/testing.hpp"

namespace {

using Floats = std::vector<float>;

std::string frozen(const char* name) {
  return std::filesystem::path(__FILE__).parent_path() / "frozen" / name;
}

}  // namespace

TEST_CASE("the first release's checkpoint loads", "[host][checkout]") {
  FrozenLayers layers;
  layers.load(frozen("layers.safetensors"));
  const es::nn::StateDict state = layers.state_dict();
  CHECK(state.size() == 50);
  for (const auto& [name, tensor] : state) {
    INFO(name);
    // Each tensor counts up from the length of its name.
    Floats expected(tensor.numel());
    for (std::size_t i = 0; i < expected.size(); ++i) expected[i] = float(name.size() + i);
    CHECK(tensor.to_vector<float>() == expected);
  }
}

// From the weight (1, 2) and the gain 8, it has taken two steps with the gradients below.
TEST_CASE("the first release's training state resumes", "[host][checkout]") {
  FrozenRun run;
  run.state.load(frozen("training.safetensors"));
  const std::map<std::string, Floats> expected{{"model.weight", {0.625f, 2.375f}},
                                               {"model.gain", {5.5f}},
                                               {"adam.param_groups.0.lr", {0.0625f}},
                                               {"adam.param_groups.0.betas.0", {0.5f}},
                                               {"adam.param_groups.0.betas.1", {0.75f}},
                                               {"adam.param_groups.0.eps", {0x1p-40f}},
                                               {"adam.param_groups.0.weight_decay", {0}},
                                               {"adam.state.0.step", {2}},
                                               {"adam.state.0.exp_avg", {0.375f, -0.75f}},
                                               {"adam.state.0.exp_avg_sq", {0.109375f, 0.4375f}},
                                               {"adam.state.0.master", {0.625f, 2.375f}},
                                               {"sgd.param_groups.0.lr", {0.5f}},
                                               {"sgd.param_groups.0.momentum", {0.5f}},
                                               {"sgd.param_groups.0.dampening", {0}},
                                               {"sgd.param_groups.0.weight_decay", {0}},
                                               {"sgd.state.0.step", {2}},
                                               {"sgd.state.0.momentum_buffer", {3}},
                                               {"schedule.last_epoch", {2}},
                                               {"schedule.base_lrs", {0.25f}},
                                               {"scaler.scale", {4}},
                                               {"scaler.growth_tracker", {2}},
                                               {"average.n_averaged", {2}},
                                               {"average.averages.0", {6.25f}}};
  const es::nn::StateDict entries = run.entries();
  for (const auto& [name, values] : expected) {
    INFO(name);
    CHECK(entries.at(name).to_vector<float>() == values);
  }
  CHECK(run.generator.state() == 0xfedcba9876543210);

  run.model.weight.set_grad(es::Tensor(Floats{2, -4}, {2}).to(es::float16));
  run.model.gain.set_grad(es::Tensor(Floats{8}, {1}));
  run.scaler.step(run.adam);
  run.scaler.step(run.sgd);
  run.scaler.update();
  CHECK(run.model.weight.to_vector<float>() == Floats{0.5625f, 2.4375f});
  CHECK(run.model.gain.to_vector<float>() == Floats{3.75f});
  CHECK(run.scaler.get_scale() == 8);
}

TEST_CASE("options that the first release did not store stay as they are", "[host][checkout]") {
  FrozenRun run;
  const bool nesterov = GENERATE(false, true);
  run.sgd.options().nesterov = nesterov;
  run.state.load(frozen("training.safetensors"));
  CHECK(run.sgd.options().nesterov == nesterov);
}

TEST_CASE("the first release's quantised and 2:4 weights mean the same", "[host][checkout]") {
  const es::Safetensors file = es::load_safetensors(frozen("compressed.safetensors"));
  const Floats weight{0, 1.5f, 0, -2, 3, 0, 0, 0.25f};
  const es::QParams qparams(file.at("scales"), file.at("zero_points"), 0, es::qint8);
  CHECK(es::QuantizedTensor(file.at("int_repr"), qparams).to_vector<float>() == weight);
  CHECK(es::SparseSemiStructuredTensor(file.at("values"), file.at("indices")).to_vector<float>() ==
        weight);
}

TEST_CASE("the first release's voxels load as points", "[host][checkout]") {
  const es::PointCloud cloud = es::load_points(frozen("voxels.ply"));
  CHECK(cloud.columns == std::vector<std::string>{"x", "y", "z", "red", "heat", "item"});
  CHECK(cloud.points.to_vector<float>() == Floats{11, 3, -3, 255, 0.5f, 0, 17, 9, 11, 7, -1, 1});
}

TEST_CASE("a checkpoint or a state of a later format is refused", "[host]") {
  const Folder folder;
  const std::string path = folder.path("a.safetensors");
  FrozenRun run;
  const auto check = [&](auto& owner) {
    owner.save(path);
    es::Safetensors file = es::load_safetensors(path);
    CHECK(file.metadata.at("espalier_format") == "1");
    const auto load_as = [&](const char* version) {
      file.metadata["espalier_format"] = version;
      es::save_safetensors(path, file);
      owner.load(path);
    };
    CHECK_REFUSED(load_as("2"), "a.safetensors", "'2'", "a later release", "up to 1");
    CHECK_REFUSED(load_as("one"), "'one', which is no version");
    es::save_safetensors(path, {file.tensors});
    CHECK_NOTHROW(owner.load(path));
  };
  check(run.model);
  check(run.state);
}
