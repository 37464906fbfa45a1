// espalier-ops FOLDER [NAME…]: Espalier's half of ops.py.
//
// Times single ops on the tensors in FOLDER, saves their results there, and prints a JSON object of
// milliseconds. Each run builds its expression anew.
#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <functional>
#include <map>

#include "espalier/espalier.hpp"
#include "process.hpp"

namespace es = espalier;

namespace {

using Cases = std::map<std::string, std::function<es::Tensor()>>;

Cases cases_on(const std::map<std::string, es::Tensor>& in) {
  const es::Tensor line = in.at("line"), rows = in.at("rows"), whole = in.at("whole"),
                   sorted = in.at("sorted"), places = in.at("places"), labels = in.at("labels"),
                   points = in.at("points"), cells = in.at("cells"), image = in.at("image"),
                   volume = in.at("volume"), kernel2 = in.at("kernel2"), kernel3 = in.at("kernel3"),
                   heads = in.at("heads"), bias = in.at("bias"), mask = bias > 0;
  const es::SparseMatrix matrix = es::to_sparse(in.at("matrix"), es::SparseLayout::csr);
  const es::Tensor image_last = image.permute({0, 2, 3, 1}),
                   volume_last = volume.permute({0, 2, 3, 4, 1});
  constexpr auto kLast = es::Channels::last;
  const auto resized = [=](es::Interpolation mode) {
    return [=] { return es::interpolate(image, {.scale_factor = {2}, .mode = mode}); };
  };
  return {{"sort", [=] { return es::sort(line).values; }},
          {"argsort_rows", [=] { return es::argsort(rows); }},
          {"topk", [=] { return es::topk(rows, 4).values; }},
          {"cumsum", [=] { return es::cumsum(line, 0); }},
          {"cumsum_columns", [=] { return es::cumsum(rows, 0); }},
          {"unique", [=] { return es::unique(whole).inverse; }},
          {"bincount", [=] { return es::bincount(whole); }},
          {"searchsorted", [=] { return es::searchsorted(sorted, line); }},
          {"nonzero", [=] { return es::nonzero(rows > 1); }},
          {"gather", [=] { return es::gather(rows, 1, places); }},
          {"one_hot", [=] { return es::one_hot(labels, 32); }},
          {"flip", [=] { return es::flip(rows, 1); }},
          {"bitwise", [=] { return (whole << 3 | whole) & 0xff0; }},
          {"atan2", [=] { return es::atan2(rows, rows[0]); }},
          {"asin_acos", [=] { return es::asin(rows * 0.1) * es::acos(rows * 0.1); }},
          {"tan", [=] { return es::tan(rows * 0.1); }},
          {"log2_exp2", [=] { return es::log2(es::exp2(rows) + 1); }},
          {"normalize", [=] { return es::normalize(rows); }},
          {"row_std", [=] { return es::row_std(rows); }},
          {"attention_bias", [=] { return es::attention(heads, heads, heads, {.bias = bias}); }},
          {"attention_mask", [=] { return es::attention(heads, heads, heads, {.mask = mask}); }},
          {"z_order_code", [=] { return es::z_order_code(cells, 10); }},
          {"knn", [=] { return es::knn(points, points, 16).squared_distances; }},
          {"ball_query", [=] { return es::ball_query(points, points, 16, 0.2f).indices >= 0; }},
          {"farthest_point_sample", [=] { return es::farthest_point_sample(points, 512); }},
          {"conv2d", [=] { return es::conv2d(image, kernel2, {}, 1, 1); }},
          {"conv2d_last", [=] { return es::conv2d(image_last, kernel2, {}, 1, 1, 1, 1, kLast); }},
          {"conv3d_last", [=] { return es::conv3d(volume_last, kernel3, {}, 1, 1, 1, 1, kLast); }},
          {"conv_transpose2d", [=] { return es::conv_transpose2d(image, kernel2, {}, 2); }},
          {"conv_transpose3d", [=] { return es::conv_transpose3d(volume, kernel3, {}, 2); }},
          {"max_pool2d", [=] { return es::max_pool2d(image, 3, 2, 1); }},
          {"avg_pool3d", [=] { return es::avg_pool3d(volume, 2); }},
          {"pad",
           [=] {
             return es::pad(image, {1, 1, 1, 1});
           }},
          {"nearest", resized(es::Interpolation::nearest)},
          {"bilinear", resized(es::Interpolation::linear)},
          {"pixel_shuffle", [=] { return es::pixel_shuffle(image, 2); }},
          {"sparse_product", [=] { return es::sum(es::matmul(matrix, matrix).values()); }},
          {"lovasz_softmax", [=] { return es::lovasz_softmax(rows, labels); }},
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
  const Cases cases = cases_on(es::load_safetensors(folder + "/inputs.safetensors").tensors);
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
