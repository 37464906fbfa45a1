// What every test kernel may use.
#pragma once

#define KERNEL extern "C" __global__ void

constexpr unsigned all_lanes = 0xffffffff;

__device__ inline int tid() { return threadIdx.x; }
__device__ inline int gid() { return blockIdx.x * blockDim.x + threadIdx.x; }

__device__ inline unsigned shared_address(const void* pointer) {
  return static_cast<unsigned>(__cvta_generic_to_shared(pointer));
}

#if __CUDA_ARCH__ >= 800
/// Writes 16 bytes: `bytes` from the source, and then zeros.
__device__ inline void copy_async(void* target, const void* source, int bytes = 16) {
  asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;" ::"r"(shared_address(target)),
               "l"(source), "r"(bytes)
               : "memory");
}

__device__ inline void commit_copies() { asm volatile("cp.async.commit_group;" ::: "memory"); }

template <int GroupsLeft>
__device__ inline void await_copies() {
  asm volatile("cp.async.wait_group %0;" ::"n"(GroupsLeft) : "memory");
}
#endif
