#include "support/scene.hpp"

#include "oracle/formats.hpp"

namespace {

oracle::Sparse drawn(Samples& samples, const oracle::Sizes& lengths, const Setting& setting) {
  oracle::Sparse x{
      .voxels = samples.voxels(lengths, setting.box, setting.grid ? 0 : setting.corner),
      .items = std::ssize(lengths)};
  if (setting.grid) x.grid = setting.box;
  oracle::Sizes shape = setting.row;
  shape.insert(shape.begin(), x.rows());
  const double bound = is_floating(setting.dtype) ? 2 : 100;
  // Adding zero turns the -0 of a truncated fraction into an integer's 0.
  return x.with(oracle::rounded(samples.array(shape, -bound, bound), setting.dtype) + 0);
}

es::Declared declared(const oracle::Sparse& x) {
  if (x.grid) return {.grid = int3(*x.grid), .items = x.items};
  return {.items = x.items};
}

}  // namespace

const std::vector<oracle::Sizes>& batches() {
  static const std::vector<oracle::Sizes> all{{70, 0, 33, 5}, {2, 0, 1, 0}, {0, 0, 0, 0}, {}};
  return all;
}

Scene::Scene(const oracle::Sparse& given, es::DType dtype)
    : plain(given), tensor(upload(given.feats, dtype), upload(given.voxels), declared(given)) {}

Scene::Scene(Samples& samples, const oracle::Sizes& lengths, const Setting& setting)
    : Scene(drawn(samples, lengths, setting), setting.dtype) {}

Twin<es::Tensor> random_mask(Samples& samples, const oracle::Sizes& shape) {
  return twin(samples.array(shape) > 0, es::boolean);
}
