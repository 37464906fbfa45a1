// A product's tile shapes, and the tuner that chooses among them.
#include <filesystem>
#include <fstream>
#include <set>

#include "cache/disk_cache.hpp"
#include "runtime/tuner.hpp"
#include "support/child.hpp"
#include "support/cuda_host.hpp"
#include "support/spy.hpp"

namespace {

namespace fs = std::filesystem;

struct Product {
  std::int64_t in, out, kernel;
  es::DType dtype;
};

/// Holds the first `most` tilings of a product against the oracle, and tells how many it has.
int check_tilings(const Product& product, int most) {
  const auto [in, out, kernel, dtype] = product;
  Samples samples(160);
  const Cloud cloud = samples.cloud({100, 50});
  const auto x = samples.sparse(cloud, {in}, dtype);
  const auto weight = samples.weight({out, kernel, kernel, kernel, in}, dtype);
  const auto bias = samples.dense({out}, dtype);
  const Array want = oracle::subm_conv(cloud.voxels, x.plain, weight.plain) + bias.plain;

  std::set<std::string> shapes;
  for (int choice = 0; choice < most; ++choice) {
    const es::detail::runtime::ForcedTiling forced(choice);
    const es::SparseTensor y = es::subm_conv(x.tensor, weight.tensor, bias.tensor);
    if (forced.shape().empty()) break;
    CAPTURE(in, out, kernel, forced.shape());
    CHECK(agrees(y, want, nearly(dtype)));
    CHECK(shapes.insert(forced.shape()).second);
  }
  return int(shapes.size());
}

/// Between them they take every number of warps, stages and passes that the cost model gives.
const Product kProducts[]{{32, 32, 3, es::float16},   {64, 64, 3, es::float16},
                          {128, 128, 3, es::float16}, {64, 256, 3, es::bfloat16},
                          {512, 384, 1, es::float16}, {64, 64, 3, es::float32},
                          {96, 256, 1, es::float32}};

std::vector<fs::path> choices_in(const fs::path& cache) {
  std::vector<fs::path> found;
  for (const fs::path& file : fs::directory_iterator(cache)) {
    if (file.extension() == ".tuned") found.push_back(file);
  }
  return found;
}

}  // namespace

TEST_CASE("the usual tile shapes give the right product", "[.][rule-tilings]") {
  for (const Product& product : kProducts) CHECK(check_tilings(product, 1) == 1);
}

TEST_CASE("every tile shape gives the right product", "[.][tilings]") {
  for (const Product& product : kProducts) CHECK(check_tilings(product, 10) > 1);
}

TEST_CASE("child: a tuned layer", "[.][child]") {
  Samples samples(150);
  const Cloud cloud = samples.cloud({140});
  const auto x = samples.sparse(cloud, {32}, es::float16);
  const auto weight = samples.weight({32, 3, 3, 3, 32}, es::float16);
  const auto y = es::subm_conv(x.tensor, weight.tensor);
  const es::Stats work = work_of([&] {
    CHECK(agrees(y, oracle::subm_conv(cloud.voxels, x.plain, weight.plain), nearly(es::float16)));
  });
  tell_parent("launches", std::to_string(work.launches));

  const Spy spy(&Driver::launch, [](void*, unsigned, unsigned, unsigned, unsigned threads, unsigned,
                                    unsigned, unsigned shared_bytes, void*, void**, void**) {
    tell_parent("tiling", std::to_string(threads) + " " + std::to_string(shared_bytes));
  });
  es::eval(y);
}

// This says nothing of which tiling wins.
TEST_CASE("the tuner times tilings once, and later processes find its choice", "[.][cuda]") {
  const Scratch scratch;
  const std::string cache = scratch / "cache";
  const auto run = [&](const char* tune) {
    const Child child =
        run_child("child: a tuned layer", {{"ESPALIER_CACHE", cache}, {"ESPALIER_TUNE", tune}});
    REQUIRE(child.verdict());
    return std::pair(std::stoi(child.told("launches")), child.told("tiling"));
  };
  const auto by_rule = run("0");
  CHECK(choices_in(cache).empty());

  const auto tuned = run("1");
  CHECK(tuned.first > by_rule.first);
  REQUIRE(choices_in(cache).size() == 1);
  CHECK(run("1") == std::pair(by_rule.first, tuned.second));

  // Each choice in turn is planted, so that every tiling is held against the oracle.
  const fs::path stored = choices_in(cache).front();
  const espalier::detail::cache::DiskEntry planted{"a planted choice"};
  std::set<std::string> tilings;
  for (const char* choice : {"0", "1", "2", "3"}) {
    REQUIRE(planted.write(".tuned", choice));
    fs::copy_file(planted.path(".tuned"), stored, fs::copy_options::overwrite_existing);
    const auto [launches, tiling] = run("1");
    CHECK(launches == by_rule.first);
    tilings.insert(tiling);
  }
  CHECK(tilings.size() == 4);
  CHECK(run("0") == by_rule);

  std::ofstream(stored) << "damaged";
  CHECK(run("1").first > by_rule.first);
}

TEST_CASE("a row class has its own tiling, whichever size came first", "[.][cuda]") {
  Samples samples(161);
  const auto weight = samples.weight({32, 3, 1, 3, 32}, es::float32);
  const auto run = [&](std::int64_t rows) {
    const Cloud cloud(samples.voxels({rows}, 40));
    const auto x = samples.sparse(cloud, {32});
    const auto y = es::subm_conv(x.tensor, weight.tensor);
    CHECK(agrees(y, oracle::subm_conv(cloud.voxels, x.plain, weight.plain), nearly(es::float32)));
    static std::pair<unsigned, unsigned> launched;
    const Spy spy(&Driver::launch,
                  [](void*, unsigned, unsigned, unsigned, unsigned threads, unsigned, unsigned,
                     unsigned shared_bytes, void*, void**, void**) {
                    launched = {threads, shared_bytes};
                  });
    es::eval(y);
    return launched;
  };
  const auto few = run(200), many = run(4'200);
  CHECK(few != many);
  CHECK(run(300) == few);
}

TEST_CASE("attention's tilings give the same bits", "[.][cuda]") {
  Samples samples(162);
  const Cloud cloud = samples.cloud({200, 70});
  const es::SparseTensor q = samples.sparse(cloud, {2, 64}, es::float16).tensor;
  const auto bits = [&](int choice) {
    const es::detail::runtime::ForcedTiling forced(choice);
    return es::Tensor(es::attention(q, q, q, {.causal = true}).feats().to(es::float32))
        .to_vector<float>();
  };
  CHECK(bits(0) == bits(1));
}

TEST_CASE("a sequence that splits its keys has the same bits in any row class", "[.][tilings]") {
  Samples samples(163);
  const es::Tensor q = samples.dense({4'200, 1, 128}, es::float16).tensor,
                   k = samples.dense({2'056, 1, 128}, es::float16).tensor;
  const auto first_item = [&](const std::vector<std::int64_t>& queries,
                              const std::vector<std::int64_t>& keys) {
    const auto items = [](const es::Tensor& x, const std::vector<std::int64_t>& lengths) {
      return es::VarLenTensor(es::slice(x, 0, {0, lengths[0] + lengths[1]}), lengths);
    };
    return es::Tensor(es::attention(items(q, queries), items(k, keys), items(k, keys))[0].feats());
  };
  CHECK(same_bits(first_item({100, 0}, {2'048, 0}), first_item({100, 4'100}, {2'048, 8})));
}

TEST_CASE("fused keeps the implicit GEMM where gather-scatter would be chosen", "[.][standin]") {
  Samples samples(164);
  const Cloud cloud = samples.cloud({5});
  const auto x = samples.sparse(cloud, {512});
  const auto weight = samples.weight({512, 3, 3, 3, 512});
  const auto y = es::subm_conv(x.tensor, weight.tensor);
  const Array want = oracle::subm_conv(cloud.voxels, x.plain, weight.plain);
  CHECK(es::explain(y).starts_with("2 kernels"));
  CHECK(agrees(y, want));
  CHECK(agrees(es::fused(y), want));
}
