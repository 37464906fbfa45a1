// CUB's block primitives. Each block takes a tile of 128 threads by 4 items.
#include <cub/block/block_load.cuh>
#include <cub/block/block_radix_sort.cuh>
#include <cub/block/block_reduce.cuh>
#include <cub/block/block_scan.cuh>
#include <cub/block/block_store.cuh>

constexpr int threads = 128, items = 4, tile = threads * items;

template <class Key>
__device__ void sort_tile(Key* keys, int* values) {
  using Sort = cub::BlockRadixSort<Key, threads, items, int>;
  __shared__ typename Sort::TempStorage storage;
  Key own_keys[items];
  int own_values[items];
  cub::LoadDirectBlocked(tid(), keys + blockIdx.x * tile, own_keys);
  cub::LoadDirectBlocked(tid(), values + blockIdx.x * tile, own_values);
  Sort(storage).SortBlockedToStriped(own_keys, own_values);
  cub::StoreDirectStriped<threads>(tid(), keys + blockIdx.x * tile, own_keys);
  cub::StoreDirectStriped<threads>(tid(), values + blockIdx.x * tile, own_values);
}

KERNEL sort_longs(long long* keys, int* values) { sort_tile(keys, values); }
KERNEL sort_floats(float* keys, int* values) { sort_tile(keys, values); }

template <cub::BlockScanAlgorithm Algorithm>
__device__ void scan_tile(const int* input, int* output) {
  using Load = cub::BlockLoad<int, threads, items, cub::BLOCK_LOAD_WARP_TRANSPOSE>;
  using Scan = cub::BlockScan<int, threads, Algorithm>;
  __shared__ union {
    typename Load::TempStorage load;
    typename Scan::TempStorage scan;
  } storage;
  int own[items];
  Load(storage.load).Load(input + blockIdx.x * tile, own);
  __syncthreads();
  Scan(storage.scan).ExclusiveSum(own, own);
  cub::StoreDirectBlocked(tid(), output + blockIdx.x * tile, own);
}

KERNEL scan_raking(const int* in, int* out) { scan_tile<cub::BLOCK_SCAN_RAKING>(in, out); }
KERNEL scan_warps(const int* in, int* out) { scan_tile<cub::BLOCK_SCAN_WARP_SCANS>(in, out); }

/// The sum of the first `valid` items of each 128.
template <cub::BlockReduceAlgorithm Algorithm, class T>
__device__ void reduce_tile(const T* input, T* output, int valid) {
  using Reduce = cub::BlockReduce<T, threads, Algorithm>;
  __shared__ typename Reduce::TempStorage storage;
  const T own = input[gid()];
  const T sum = valid == threads ? Reduce(storage).Sum(own) : Reduce(storage).Sum(own, valid);
  if (tid() == 0) output[blockIdx.x] = sum;
}

KERNEL reduce_raking(const int* input, int* output, int valid) {
  reduce_tile<cub::BLOCK_REDUCE_RAKING>(input, output, valid);
}
KERNEL reduce_warps(const int* input, int* output, int valid) {
  reduce_tile<cub::BLOCK_REDUCE_WARP_REDUCTIONS>(input, output, valid);
}
KERNEL reduce_floats(const float* input, float* output, int valid) {
  reduce_tile<cub::BLOCK_REDUCE_WARP_REDUCTIONS>(input, output, valid);
}
