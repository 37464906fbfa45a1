// Kernels and maps are made once.
#include <filesystem>

#include "support/child.hpp"
#include "support/testing.hpp"

TEST_CASE("new numbers, rows and items compile nothing", "[reuse]") {
  Samples samples(80);
  const auto weight = samples.weight({6, 3, 3, 3, 6});
  const auto run = [&](const oracle::Sizes& lengths, float number) {
    const Cloud cloud = samples.cloud(lengths);
    const auto x = samples.sparse(cloud, {6});
    const auto gate = samples.dense({std::ssize(lengths), 6});
    const es::SparseTensor y = es::layer_norm(x.tensor, number) * gate.tensor + number;
    const Array plain = oracle::layer_norm(x.plain, number) * cloud.spread(gate.plain) + number;
    CHECK(agrees(es::subm_conv(y, weight.tensor),
                 oracle::subm_conv(cloud.voxels, plain, weight.plain)));
  };
  run({40, 30}, 0.5f);
  CHECK(work_of([&] { run({41, 30}, 1); }).compiles == 0);
  CHECK(work_of([&] { run({1, 0, 2}, 2); }).compiles == 0);
  CHECK(work_of([&] { run({3000, 7, 7, 7, 7, 7}, 0.25f); }).compiles == 0);
}

TEST_CASE("a map is built once, for all the tensors on its set", "[reuse]") {
  Samples samples(81);
  const Cloud cloud = samples.cloud({40, 30});
  const es::SparseTensor x = samples.sparse(cloud, {6}).tensor;
  const es::Tensor weight = samples.weight({6, 3, 3, 3, 6}).tensor;
  const auto maps_for = [&](const es::SparseTensor& input, int dilation = 1) {
    return work_of([&] { es::eval(es::subm_conv(input, weight, {}, dilation)); }).map_builds;
  };

  CHECK(maps_for(x) == 1);
  CHECK(maps_for(x) == 0);
  CHECK(maps_for(es::subm_conv(x, weight)) == 0);
  CHECK(maps_for(es::SparseTensor(x.feats(), x.coordinate_set())) == 0);
  CHECK(maps_for(x.to(x.device())) == 0);
  CHECK(work_of([&] { cloud.set.neighbor_map(); }).map_builds == 0);

  CHECK(maps_for(x, 2) == 1);
  CHECK(maps_for(x, 2) == 0);
  CHECK(maps_for(x) == 0);
  CHECK(maps_for(samples.sparse(samples.cloud({40, 30}), {6}).tensor) == 1);
}

TEST_CASE("the broadcast map is built on first use", "[reuse]") {
  Samples samples(82);
  const es::SparseTensor x = samples.sparse(samples.cloud({40, 30}), {19}).tensor;
  const es::Tensor gate = samples.dense({2, 19}).tensor;
  CHECK(work_of([&] { es::eval(es::silu(x)); }).map_builds == 0);
  CHECK(work_of([&] { es::eval(x * gate); }).map_builds == 1);
  CHECK(work_of([&] { es::eval(x * gate); }).map_builds == 0);
  CHECK(work_of([&] { x.batch_broadcast_map(); }).map_builds == 0);
}

TEST_CASE("child: one statement", "[.][child]") {
  const auto x = Samples(83).dense({5, 4});
  CHECK(agrees(es::tanh(x.tensor) + 1, map(oracle::tanh, x.plain) + 1));
  tell_parent("compiles", std::to_string(es::stats().compiles));
}

TEST_CASE("a second process compiles nothing", "[reuse]") {
  const Scratch scratch;
  const std::string cache = scratch / "not yet made/it's a cache";
  const auto compiles = [&] {
    return run_child("child: one statement", {{"ESPALIER_CACHE", cache}}).told("compiles");
  };
  CHECK(compiles() == "1");
  CHECK(compiles() == "0");

  INFO("with each file cut short, as a full disk might leave it");
  for (const auto& entry : std::filesystem::recursive_directory_iterator(cache)) {
    if (entry.is_regular_file()) std::filesystem::resize_file(entry, entry.file_size() / 2);
  }
  CHECK(compiles() == "1");
  CHECK(compiles() == "0");
}
