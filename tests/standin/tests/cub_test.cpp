// NVIDIA's block primitives, with every check on, against the standard library.
#include <algorithm>
#include <numeric>

#include "device.hpp"

namespace {

constexpr int kBlocks = 3, kThreads = 128, kTile = 512;
constexpr Grid kGrid{kBlocks, kThreads};

template <class Key>
void check_sort(const Program& cub, const char* kernel, const std::vector<Key>& keys) {
  std::vector<int> order = tabulate(keys.size(), [](int index) { return index; });
  const Buffer<Key> device_keys(keys);
  const Buffer<int> device_order(order);
  cub.launch(kernel, kGrid, device_keys, device_order);
  for (auto tile = order.begin(); tile != order.end(); tile += kTile) {
    std::stable_sort(tile, tile + kTile, [&](int a, int b) { return keys[a] < keys[b]; });
  }
  CHECK(device_order.read() == order);
  CHECK(device_keys.read() == tabulate(keys.size(), [&](int at) { return keys[order[at]]; }));
}

void check_scan(const Program& cub, const char* kernel, const std::vector<int>& values) {
  const Buffer<int> sums(values.size());
  cub.launch(kernel, kGrid, Buffer<int>(values), sums);
  std::vector<int> expected(values.size());
  for (size_t at = 0; at < values.size(); ++at) {
    expected[at] = at % kTile == 0 ? 0 : expected[at - 1] + values[at - 1];
  }
  CHECK(sums.read() == expected);
}

template <class T>
void check_reduce(const Program& cub, const char* kernel, const std::vector<T>& values) {
  for (int valid : {kThreads, 77, 1}) {
    const Buffer<T> sums(kBlocks);
    cub.launch(kernel, kGrid, Buffer<T>(values), sums, valid);
    CHECK(sums.read() == tabulate(kBlocks, [&](int block) {
            const auto first = values.begin() + block * kThreads;
            return std::accumulate(first, first + valid, T{});
          }));
  }
}

}  // namespace

TEST_CASE_METHOD(Device, "CUB sorts, scans and reduces blocks", "[cub]") {
  const Program cub("#include \"cub_blocks.cuh\"", {"-I" CUB_INCLUDE, "-I" CUDA_INCLUDE});
  constexpr int size = kBlocks * kTile;
  // Each key comes up several times, so stability matters. The floats' sums are exact.
  const auto longs = tabulate(size, [](int at) { return int64_t(noise(noise(at) % 200)); });
  const auto ints = tabulate(size, [](int at) { return int(noise(at) % 2001) - 1000; });
  const auto floats = tabulate(size, [&](int at) { return float(ints[at]) / 8; });

  check_sort(cub, "sort_longs", longs);
  check_sort(cub, "sort_floats", floats);
  check_scan(cub, "scan_raking", ints);
  check_scan(cub, "scan_warps", ints);
  check_reduce(cub, "reduce_raking", ints);
  check_reduce(cub, "reduce_warps", ints);
  check_reduce(cub, "reduce_floats", floats);
}
