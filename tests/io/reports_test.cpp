// Files that other libraries wrote, and that were once refused or misread.
#include <cmath>
#include <functional>

#include "core/text.hpp"
#include "espalier/nn.hpp"
#include "support/testing.hpp"

namespace {

namespace nn = es::nn;
using Floats = std::vector<float>;
using Columns = std::map<std::string, std::function<double(int)>>;

std::string report(const std::string& name) {
  return es::detail::environment("ESPALIER_TEST_REPORTS") + '/' + name;
}

struct Net : nn::ModuleBase<Net> {
  BOOST_HANA_DEFINE_STRUCT(Net, (nn::Linear, fc), (nn::BatchNorm, norm));

  Net() : fc(3, 2), norm(2) {}
};

struct Tied : nn::ModuleBase<Tied> {
  BOOST_HANA_DEFINE_STRUCT(Tied, (nn::Linear, a), (nn::Linear, b));

  Tied() : a(2, 2, {.bias = false}), b(a) {}
};

/// The parameters and then the buffers, end to end.
template <class Module>
Floats loaded(Module module, const std::string& name) {
  module.load(report(name));
  Floats all;
  const auto add = [&](const es::Tensor& t) {
    std::ranges::copy(t.to_vector<float>(), std::back_inserter(all));
  };
  for (const nn::Parameter& parameter : module.parameters()) add(parameter.value());
  for (const nn::Buffer& buffer : module.buffers()) add(buffer.value());
  return all;
}

/// Every file has the same positions, and columns of its own.
void check_points(const std::string& name, Columns columns,
                  const es::LoadPointsOptions& options = {}, int rows = 48) {
  INFO(name);
  columns["x"] = [](int i) { return i / 4.; };
  columns["y"] = [](int i) { return 2 - i / 8.; };
  columns["z"] = [](int i) { return i % 5 / 2.; };
  const es::PointCloud cloud = es::load_points(report(name), options);
  REQUIRE(cloud.points.shape()[0] == rows);
  CHECK(cloud.dropped == 48 - rows);
  const Floats values = cloud.points.to_vector<float>();
  for (const auto& [column, expected] : columns) {
    INFO(column);
    const std::size_t at = std::ranges::find(cloud.columns, column) - cloud.columns.begin();
    REQUIRE(at < cloud.columns.size());
    for (int i = 0; i < rows; ++i) {
      REQUIRE(std::abs(values[i * cloud.columns.size() + at] - expected(i)) < 1e-4);
    }
  }
}

}  // namespace

TEST_CASE("the reported weights and configs load", "[.reports]") {
  CHECK(loaded(Tied(), "tied.safetensors") == Floats{1, 2, 3, 4});
  CHECK(loaded(nn::BatchNorm(2), "no_counter.safetensors") == Floats{1, 2, 3, 4, 5, 6, 7, 8, 0});
  for (const char* name : {"plain.pt", "nested.ckpt"}) {
    CHECK(loaded(Net(), name) == Floats{1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 7});
  }
  CHECK(loaded(nn::Linear(3, 2), "views.pt") == Floats{2, 4, 6, 3, 5, 7, 1, 9});

  const es::Safetensors file = es::map_safetensors(report("dtypes.safetensors"));
  CHECK(file.at("f64").to_vector<float>() == Floats{0.1f, -2.5f});
  CHECK(file.at("i16").to_vector<int>() == std::vector{-32768, 32767});
  CHECK(file.at("f8_e4m3").to_vector<float>() == Floats{0x1p-9f, -1.75f, 448});
  CHECK(file.at("f8_e5m2").to_vector<float>() == Floats{0x1p-16f, -1.75f, 57344});

  nn::SparseConv3d conv(2, 3, 1, {.bias = false});
  conv.load(report("spconv_one_tap.safetensors"), es::WeightLayout::spconv2);
  const es::SparseTensor x(es::Tensor(Floats{1, 10}, {1, 2}),
                           es::Tensor(std::vector{0, 0, 0, 0}, {1, 4}));
  CHECK(conv(x).feats().to_vector<float>() == Floats{30, 41, 52});

  const es::ModelConfig config = es::ModelConfig::read(report("infinity.json"));
  CHECK(config.get<float>("max_norm") == INFINITY);
  CHECK(config.get<float>("floor") == -INFINITY);
  CHECK(std::isnan(config.get<double>("best")));
  CHECK(config.get<std::string>("name") == "Infinity");
}

TEST_CASE("the reported point files are read, or refused with the remedy", "[.reports]") {
  const auto intensity = [](int i) { return 10 + i; };
  for (const char* name : {"ascii.pcd", "structured.npy", "veloview.csv"}) {
    check_points(name, {{"intensity", intensity}});
  }
  for (const char* name : {"stored.npz", "deflated.npz"}) {
    check_points(name, {{"column_3", intensity}});
  }
  check_points("binary.pcd", {{"intensity", intensity}, {"ring", [](int i) { return i % 16; }}});
  check_points("compressed.pcd",
               {{"red", [](int i) { return i; }},
                {"green", [](int i) { return 2 * i; }},
                {"blue", [](int i) { return 255 - i; }}},
               {}, 47);
  const es::LoadPointsOptions far{.origin = {431000, 5412000, 300}};
  for (const char* name : {"v12.las", "v12.laz", "v14.laz"}) {
    check_points(name,
                 {{"intensity", intensity},
                  {"classification", [](int i) { return i % 3; }},
                  {"gps_time", [](int i) { return i / 2.; }}},
                 far);
  }
  check_points("v12.las", {{"green", [](int i) { return 512 * i; }}}, far);
  check_points("header_012.csv", {});
  check_points("three_by_n.npy", {}, {.transposed = true});

  const es::Tensor ouster = es::load_points(report("ouster.csv")).points;
  CHECK(ouster.shape() == es::Shape{8, 12});
  CHECK(ouster.to_vector<float>()[0] == -4.7846f);
  CHECK(es::load_points(report("thousands.csv"), {.decimal_mark = '.'}).points.to_vector<int>() ==
        std::vector{1234, 987, 12, 998, 1003, 15, 2050, 640, 1100});
  CHECK_REFUSED(es::load_points(report("thousands.csv")), ".decimal_mark");
  CHECK_REFUSED(es::load_points(report("three_by_n.npy")), ".transposed");
  CHECK_REFUSED(es::load_points(report("lon_lat.csv"), {.recenter = true}), "degrees", "metres");
}
