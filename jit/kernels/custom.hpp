// What a user's custom kernel builds on, on either target.
#pragma once

#include "kernels/half.hpp"

#ifdef __CUDACC__
#define ES_CUSTOM_KERNEL(name)                                                       \
  extern "C" __global__ void name(const Args a) {                                    \
    extern __shared__ __align__(16) u8 block_memory[];                               \
    a.call({blockIdx.x, a.blocks, int(threadIdx.x), int(blockDim.x), block_memory}); \
  }
#else
#define ES_CUSTOM_KERNEL(name)                                                                   \
  extern "C" __attribute__((visibility("default"), flatten)) void name(const Args* a, i64 block, \
                                                                       void* scratch, i64) {     \
    a->call({block, a->blocks, 0, 1, scratch});                                                  \
  }
#endif

namespace espalier::kernels {

/// Where a thread is in its launch.
struct Place {
  i64 block, blocks;
  int thread, threads;
  /// The block's shared memory on a GPU, or its scratch memory on the CPU.
  void* shared;

  /// The thread's index in the whole launch, and the number of threads in the launch.
  ES_FN i64 index() const { return block * threads + thread; }
  ES_FN i64 step() const { return blocks * threads; }

  /// Waits for the block's other threads.
  ES_FN void sync() const {
#ifdef __CUDACC__
    __syncthreads();
#endif
  }
};

/// The reverse of `widen`. It rounds to nearest even.
template <class T, class X>
ES_FN T narrow(X x) {
  if constexpr (is_same<T, f16>) {
    return narrow_to_f16(x);
  } else if constexpr (is_same<T, bf16>) {
    return narrow_to_bf16(x);
  } else if constexpr (is_same<T, bool8>) {
    return bool8(x != 0);
  } else {
    return T(x);
  }
}

}  // namespace espalier::kernels
