// espalier-ops FOLDER [NAME…]: C++'s half of binding.py and cpp_only.py.
//
// Times single ops on the tensors in FOLDER, saves their results there, and prints a JSON object of
// milliseconds. Each run builds its expression anew.
#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <functional>
#include <map>

#include "espalier/espalier.hpp"
#include "espalier/optim.hpp"
#include "process.hpp"

namespace es = espalier;

namespace {

using Cases = std::map<std::string, std::function<es::Tensor()>>;

/// Each call is a step with the same gradient.
std::function<es::Tensor()> adamw(const es::Tensor& values) {
  es::nn::Parameter parameter(values.clone());
  auto optimizer = std::make_shared<es::optim::AdamW>(std::vector{parameter});
  (parameter * values).sum().backward();
  return [=] {
    optimizer->step();
    return parameter.value().detach();
  };
}

Cases cases_in(const std::string& folder) {
  const std::map<std::string, es::Tensor> in =
      es::load_safetensors(folder + "/inputs.safetensors").tensors;
  const es::Tensor line = in.at("line"), rows = in.at("rows"), whole = in.at("whole"),
                   sorted = in.at("sorted"), places = in.at("places"), labels = in.at("labels"),
                   points = in.at("points"), cells = in.at("cells"), image = in.at("image"),
                   kernel2 = in.at("kernel2"), heads = in.at("heads"), bias = in.at("bias");
  constexpr auto kLinear = es::Interpolation::linear;
  return {
      {"adamw", adamw(rows)},
      {"load_points", [=] { return es::load_points(folder + "/points.ply").points; }},
      {"sort", [=] { return es::sort(line).values; }},
      {"topk", [=] { return es::topk(rows, 4).values; }},
      {"cumsum", [=] { return es::cumsum(line, 0); }},
      {"unique", [=] { return es::unique(whole).inverse; }},
      {"bincount", [=] { return es::bincount(whole); }},
      {"searchsorted", [=] { return es::searchsorted(sorted, line); }},
      {"gather", [=] { return es::gather(rows, 1, places); }},
      {"one_hot", [=] { return es::one_hot(labels, 32); }},
      {"flip", [=] { return es::flip(rows, 1); }},
      {"normalize", [=] { return es::normalize(rows); }},
      {"attention_bias", [=] { return es::attention(heads, heads, heads, {.bias = bias}); }},
      {"z_order_code", [=] { return es::z_order_code(cells, 10); }},
      {"knn", [=] { return es::knn(points, points, 16).squared_distances; }},
      {"conv2d", [=] { return es::conv2d(image, kernel2, {}, 1, 1); }},
      {"max_pool2d", [=] { return es::max_pool2d(image, 3, 2, 1); }},
      {"bilinear", [=] { return es::interpolate(image, {.scale_factor = {2}, .mode = kLinear}); }},
      {"focal_loss", [=] { return es::focal_loss(rows, labels); }}};
}

double median_ms(const std::function<es::Tensor()>& run) {
  std::vector<double> times;
  for (double total = 0; times.size() < 5 || total < 0.1; total += times.back())
    times.push_back(bench::seconds_of(run));
  std::ranges::sort(times);
  return 1e3 * times[times.size() / 2];
}

}  // namespace

int main(int argc, char** argv) try {
  if (argc < 3) throw std::invalid_argument("give a folder and the names of some cases");
  const std::string folder = argv[1];
  const Cases cases = cases_in(folder);
  es::Safetensors results;
  for (int i = 2; i < argc; ++i) {
    results.tensors[argv[i]] = cases.at(argv[i])();
    std::printf("%s\"%s\": %.5f", i == 2 ? "{" : ", ", argv[i], median_ms(cases.at(argv[i])));
  }
  std::printf("}\n");
  es::save_safetensors(folder + "/results.safetensors", results);
} catch (const std::exception& error) {
  std::fprintf(stderr, "espalier-ops: %s\n", error.what());
  return EXIT_FAILURE;
}
