// Working in a host program's memory, and profiling that work. Given a path, it writes a trace
// there.
#include <dlpack/dlpack.h>

#include <espalier/espalier.hpp>
#include <iostream>
#include <memory>
#include <vector>

namespace es = espalier;

int main(int argc, char** argv) {
  // The host's data: three voxels, their points as (x, y, z, intensity), and a weight.
  const std::vector<int> cells{0, 0, 0, 0, 0, 0, 0, 1, 0, 5, 5, 5};
  const std::vector<float> points{1, 2, 3, 90, 4, 5, 6, 80, 7, 8, 9, 70};
  const auto weights = std::make_shared<std::vector<float>>(2 * 27 * 3, 1.f);

  const es::CoordinateSet voxels(es::from_blob(cells.data(), {3, 4}, es::int32));
  const es::Tensor weight =
      es::from_blob(weights->data(), {2, 3, 3, 3, 3}, es::float32, {.owner = weights});
  const auto xyz = es::from_blob(points.data(), {3, 3}, es::float32, {.strides = {4, 1}});
  const es::SparseTensor x(xyz, voxels);
  const es::Lazy<es::SparseTensor> y = es::relu(es::subm_conv(x, weight));

  std::vector<float> out(3 * 2);
  const es::Tensor destination = es::from_blob(out.data(), {3, 2}, es::float32);
  es::eval_into(destination, y);
  std::cout << "first: " << out[0] << '\n';

  for (float& value : *weights) value *= 2;  // As an optimiser would.
  es::eval_into(destination, y);
  std::cout << "with the weights doubled: " << out[0] << '\n';

  DLManagedTensor* const exported = es::to_dlpack(y.feats());
  const es::Tensor imported = es::from_dlpack(exported);
  std::cout << "through DLPack: " << imported << '\n';

  es::Profile profile;
  es::eval_into(destination, y);
  profile.stop();
  std::cout << profile.table();
  if (argc > 1) profile.export_chrome_trace(argv[1]);
}
