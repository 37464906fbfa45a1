// One 64 by 128 by 64 product through CuTe, which builds the descriptors for each layout in shared
// memory. A and B have k innermost, and D is row-major.
#include <cute/tensor.hpp>

using namespace cute;

template <template <class> class Layout, class Instruction>
void multiply(const half_t* a, const half_t* b, float* d) {
  __shared__ __align__(1024) half_t staged_a[64 * 64], staged_b[128 * 64];
  auto left =
      make_tensor(make_smem_ptr(staged_a), tile_to_shape(Layout<half_t>(), Shape<_64, _64>()));
  auto right =
      make_tensor(make_smem_ptr(staged_b), tile_to_shape(Layout<half_t>(), Shape<_128, _64>()));
#pragma unroll 1
  for (int at = tid(); at < 128 * 64; at += 128) {
    if (at < 64 * 64) left(at / 64, at % 64) = a[at];
    right(at / 64, at % 64) = b[at];
  }
  asm volatile("fence.proxy.async.shared::cta;" ::: "memory");
  __syncthreads();

  auto mma = make_tiled_mma(Instruction());
  auto own = mma.get_slice(tid());
  auto result = own.partition_C(make_tensor(make_gmem_ptr(d), Shape<_64, _128>(), LayoutRight()));
  auto sums = own.make_fragment_C(result);
  auto fragment = own.make_fragment_A(own.partition_A(left));
  if constexpr (is_rmem<decltype(fragment)>::value) copy(own.partition_A(left), fragment);
  clear(sums);
  warpgroup_fence_operand(sums);
  warpgroup_arrive();
  gemm(mma, fragment, own.make_fragment_B(own.partition_B(right)), sums);
  warpgroup_commit_batch();
  warpgroup_wait<0>();
  warpgroup_fence_operand(sums);
  copy(sums, result);
}

using GMMA::Major;
using AlongK = SM90_64x128x16_F32F16F16_SS<Major::K, Major::K>;
using AcrossK = SM90_64x128x16_F32F16F16_SS<Major::MN, Major::MN>;
using FromRegisters = SM90_64x128x16_F32F16F16_RS<Major::K, Major::K>;

#define PRODUCT(name, layout, Instruction)                        \
  KERNEL name(const half_t* a, const half_t* b, float* d) {       \
    multiply<GMMA::Layout_##layout##_Atom, Instruction>(a, b, d); \
  }

PRODUCT(k_inter, K_INTER, AlongK)
PRODUCT(k_sw32, K_SW32, AlongK)
PRODUCT(k_sw64, K_SW64, AlongK)
PRODUCT(k_sw128, K_SW128, AlongK)
PRODUCT(mn_inter, MN_INTER, AcrossK)
PRODUCT(mn_sw32, MN_SW32, AcrossK)
PRODUCT(mn_sw64, MN_SW64, AcrossK)
PRODUCT(mn_sw128, MN_SW128, AcrossK)
PRODUCT(from_registers, K_SW128, FromRegisters)
