#include "oracle/attention.hpp"
#include "support/testing.hpp"

TEST_CASE("rope", "[attention][portable]") {
  Samples samples(70);
  const Cloud cloud(samples.voxels({30, 0, 5}, 40, -9));
  const auto x = samples.sparse(cloud, {2, 16});
  const es::RopeOptions options{.rope_freq = {0.5f, 100.f}};
  const Array turned = oracle::rope(cloud.voxels, x.plain, 0.5, 100);

  // A slice may end in the middle of a pair, or start there.
  const auto columns = [&](std::int64_t first, std::int64_t count) {
    std::vector<std::int64_t> places;
    for (std::int64_t at = 0; at < std::ssize(turned.values); ++at) {
      if (at % 16 >= first && at % 16 < first + count) places.push_back(at);
    }
    return turned.reshaped({35 * 32}).take(places).reshaped({35, 2, count});
  };
  const auto y = es::rope(x.tensor, options);
  Together all;
  all.expect("whole", y, turned);
  all.expect("head", es::split(y, {5, 11}, 2)[0], columns(0, 5));
  all.expect("tail", es::split(y, {5, 11}, 2)[1], columns(5, 11));
  CHECK(all.agree());

  const es::Stats other = work_of([&] { static_cast<void>(es::rope(x.tensor * 2.f, options)); });
  CHECK(other.map_builds == 0);
  CHECK(agrees(es::rope(x.tensor), oracle::rope(cloud.voxels, x.plain)));
}

TEST_CASE("rope fuses into a product", "[attention]") {
  Samples samples(71);
  const Cloud cloud = samples.cloud({40});
  const auto x = samples.sparse(cloud, {8});
  const auto weight = samples.weight({32, 8});
  const auto y = es::rope(es::linear(x.tensor, weight.tensor).reshape({2, 16}));
  const Array heads = oracle::linear(x.plain, weight.plain).reshaped({40, 2, 16});
  CHECK(agrees(y, oracle::rope(cloud.voxels, heads)));
  CHECK(warm_launches(y) == 1);
}

TEST_CASE("absolute_position_embedding", "[attention]") {
  Samples samples(72);
  const Cloud cloud(samples.voxels({30, 0, 5}, 40, -9));
  const std::int64_t channels = GENERATE(5, 100);
  const auto x = samples.sparse(cloud, {channels});
  const auto y = x.tensor + es::absolute_position_embedding(x.tensor, channels);
  CHECK(agrees(y, x.plain + oracle::absolute_position_embedding(cloud.voxels, channels)));
  CHECK(warm_launches(y) == 1);
}

TEST_CASE("position embeddings refuse what they cannot turn", "[attention]") {
  Samples samples(73);
  const es::SparseTensor x = samples.sparse(samples.cloud({4}), {2, 6}).tensor;
  CHECK_REFUSED(es::rope(x.reshape(12)), "rope", "[heads, D]", "[12]");
  CHECK_REFUSED(es::rope(x.reshape({4, 3})), "rope", "even", "3");
  CHECK_REFUSED(es::rope(x.to(es::int32)), "rope", "floating-point");
  CHECK_REFUSED(es::rope(x, {.rope_freq = {1.f, 0.f}}), "rope_freq", "positive");
  CHECK_REFUSED(es::absolute_position_embedding(x, -1), "absolute_position_embedding", "-1");
}
