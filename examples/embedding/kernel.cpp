// An op that the library lacks, as two kernels of the user's own over the library's map: each
// channel's largest value among a voxel's 27 neighbours, and its gradient.
#include <espalier/espalier.hpp>
#include <iostream>
#include <vector>

namespace es = espalier;

namespace {

const es::CustomKernel neighbor_max_kernel("neighbor_max", R"(
  ES_FN void neighbor_max(Place at, const float* x, const int* sources, const int* rows, i64 count,
                          i64 width, float* y, int* winners) {
    const i64 row = rows[at.block];
    for (i64 c = at.thread; c < width; c += at.threads) {
      i64 best = row;
      for (int tap = 0; tap < 27; ++tap) {
        const i64 source = sources[tap * count + at.block];
        if (source >= 0 && x[source * width + c] > x[best * width + c]) best = source;
      }
      y[row * width + c] = x[best * width + c];
      winners[row * width + c] = best;
    }
  })");

// A voxel is its neighbours' neighbour, so it can collect its gradient without atomics.
const es::CustomKernel collect_kernel("collect", R"(
  ES_FN void collect(Place at, const float* dy, const int* winners, const int* sources,
                     const int* rows, i64 count, i64 width, float* dx) {
    const i64 row = rows[at.block];
    for (i64 c = at.thread; c < width; c += at.threads) {
      for (int tap = 0; tap < 27; ++tap) {
        const i64 other = sources[tap * count + at.block];
        if (other >= 0 && winners[other * width + c] == row) dx[row * width + c] += dy[other * width + c];
      }
    }
  })");

es::SparseTensor neighbor_max(const es::SparseTensor& x) {
  const es::NeighborMap map = x.coordinate_set().neighbor_map(3);
  const es::Shape shape = x.feats().shape();
  const es::KernelGrid grid{.blocks = x.rows(), .threads = 32};
  const std::vector<es::Tensor> found = neighbor_max_kernel(
      grid, {x, map.sources, map.rows, shape[0], shape[1]}, {{shape}, {shape, es::int32}});
  const auto backward = [=, winners = found[1]](const es::SparseTensor& dy) {
    return collect_kernel(grid, {dy, winners, map.sources, map.rows, shape[0], shape[1]},
                          {{shape}});
  };
  return es::with_backward(x.replace(found[0]), x, backward);
}

}  // namespace

int main() {
  const es::Device device = es::default_device();
  const es::Tensor coords(std::vector<int>{0, 0, 0, 2, 0, 0, 0, 0, 0, 0, 0, 1, 0, 5, 5, 5}, {4, 4});
  es::Tensor feats = es::Tensor(std::vector<float>{2, 6, 1, 5, 3, 4, 7, 8}, {4, 2}).to(device);
  feats.requires_grad_();

  const es::SparseTensor y = 10.f * neighbor_max(es::SparseTensor(feats, coords));
  es::backward(y.feats().sum());

  const auto print = [](const char* name, const es::Tensor& values) {
    std::cout << name << ':';
    for (const float value : values.to_vector<float>()) std::cout << ' ' << value;
    std::cout << '\n';
  };
  print("y", y.feats());
  print("gradient", feats.grad());
}
