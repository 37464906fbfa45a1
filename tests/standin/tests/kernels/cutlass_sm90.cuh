// CUTLASS's warp-specialised sm_90 GEMMs: D = 2 A B - C, with C and D row-major.
//
// CUTLASS prepares a kernel's parameters on the host, which needs nvcc. Here a kernel NAME_prepare
// does it, and says where the tensor maps belong, so that the test can encode them.
#include <cutlass/kernel_hardware_info.h>
#include <cutlass/numeric_types.h>

#include <cuda/std/type_traits>

// What CUTLASS's host code expects, and NVRTC lacks.
namespace std {
using cuda::std::is_const_v, cuda::std::is_pointer_v, cuda::std::void_t;
template <class T>
constexpr T max(T a, T b) {
  return a < b ? b : a;
}
}  // namespace std
namespace cutlass {
struct TwoMultiprocessors : KernelHardwareInfo {
  static int query_device_multiprocessor_count(int) { return 2; }
};
}  // namespace cutlass
#define KernelHardwareInfo TwoMultiprocessors

#include <cutlass/epilogue/collective/collective_builder.hpp>
#include <cutlass/gemm/collective/collective_builder.hpp>
#include <cutlass/gemm/kernel/gemm_universal.hpp>

#include "cutlass_sm90_facts.h"

using cutlass::layout::ColumnMajor;
using cutlass::layout::RowMajor;

template <class Element, class LayoutA, class LayoutB, int M, int N, int K, class Schedule,
          class EpilogueSchedule = cutlass::epilogue::NoSmemWarpSpecialized>
struct Gemm {
  using Tile = cute::Shape<cute::Int<M>, cute::Int<N>, cute::Int<K>>;
  using Cluster = cute::Shape<cute::_1, cute::_1, cute::_1>;
  using Epilogue = typename cutlass::epilogue::collective::CollectiveBuilder<
      cutlass::arch::Sm90, cutlass::arch::OpClassTensorOp, Tile, Cluster,
      cutlass::epilogue::collective::EpilogueTileAuto, float, float, Element, RowMajor, 8, Element,
      RowMajor, 8, EpilogueSchedule>::CollectiveOp;
  using Mainloop = typename cutlass::gemm::collective::CollectiveBuilder<
      cutlass::arch::Sm90, cutlass::arch::OpClassTensorOp, Element, LayoutA, 8, Element, LayoutB, 8,
      float, Tile, Cluster, cutlass::gemm::collective::StageCount<4>, Schedule>::CollectiveOp;
  using Kernel =
      cutlass::gemm::kernel::GemmUniversal<cute::Shape<int, int, int, int>, Mainloop, Epilogue>;
  using Params = typename Kernel::Params;

  template <class Stride>
  static Stride packed(int rows, int columns) {
    Stride stride{};
    if constexpr (cute::is_static_v<decltype(cute::get<0>(stride))>) {
      cute::get<1>(stride) = rows;
    } else {
      cute::get<0>(stride) = columns;
    }
    return stride;
  }

  static void prepare(Params* params, GemmFacts* facts, Element* a, Element* b, Element* c,
                      Element* d, int m, int n, int k) {
    typename Kernel::Arguments arguments{
        cutlass::gemm::GemmUniversalMode::kGemm,
        {m, n, k, 1},
        {a, packed<typename Kernel::StrideA>(m, k), b, packed<typename Kernel::StrideB>(n, k)},
        {{2, -1},
         c,
         packed<typename Kernel::StrideC>(m, n),
         d,
         packed<typename Kernel::StrideD>(m, n)}};
    *params = Kernel::to_underlying_arguments(arguments, nullptr);
    const dim3 grid = Kernel::get_grid_shape(*params);
    *facts = {grid.x, grid.y, Kernel::MaxThreadsPerBlock, Kernel::SharedStorageSize};
    if constexpr (cute::is_same_v<EpilogueSchedule, cutlass::epilogue::TmaWarpSpecialized>) {
      facts->maps[0] = describe(params, params->mainloop.tma_load_a);
      facts->maps[1] = describe(params, params->mainloop.tma_load_b);
      facts->maps[2] = describe(params, params->epilogue.tma_load_c);
      facts->maps[3] = describe(params, params->epilogue.tma_store_d);
    }
  }

  template <class Copy>
  static GemmFacts::Map describe(const Params* params, const Copy& copy) {
    using Types = decltype(copy.aux_params_);
    const cute::remove_cvref_t<typename Types::TmaGmemBasis> box{};
    return {unsigned((const char*)copy.get_tma_descriptor() - (const char*)params),
            cute::size<0>(box), cute::size<1>(box),
            cute::remove_cvref_t<typename Types::TmaSwizzle>::num_bits};
  }
};

#define GEMM(name, Element, ...)                                                               \
  using name##_gemm = Gemm<Element, __VA_ARGS__>;                                              \
  KERNEL name##_prepare(name##_gemm::Params* params, GemmFacts* facts, Element* a, Element* b, \
                        Element* c, Element* d, int m, int n, int k) {                         \
    name##_gemm::prepare(params, facts, a, b, c, d, m, n, k);                                  \
  }                                                                                            \
  KERNEL __launch_bounds__(name##_gemm::Kernel::MaxThreadsPerBlock, 1)                         \
      name(const __grid_constant__ name##_gemm::Params params) {                               \
    extern __shared__ __align__(1024) char storage[];                                          \
    name##_gemm::Kernel()(params, storage);                                                    \
  }

// Two consumers take turns, and the epilogue loads and stores by TMA, through stmatrix.
GEMM(with_tma, cutlass::half_t, RowMajor, ColumnMajor, 64, 128, 64,
     cutlass::gemm::KernelTmaWarpSpecializedPingpong, cutlass::epilogue::TmaWarpSpecialized)
// Two consumers share a tile, and both operands are transposed.
GEMM(with_cp_async, cutlass::bfloat16_t, ColumnMajor, RowMajor, 128, 64, 64,
     cutlass::gemm::KernelCpAsyncWarpSpecializedCooperative)
