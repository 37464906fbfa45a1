// CUTLASS's sm_80 tensor-core GEMM: D = 2 A B - C in tiles of 64 by 64, through three stages of
// cp.async. Between them the kernels use both element types, both depths of mma, and ldmatrix plain
// and transposed for each operand.
#include <cutlass/epilogue/thread/linear_combination.h>
#include <cutlass/gemm/kernel/gemm.h>
#include <cutlass/gemm/threadblock/default_mma.h>
#include <cutlass/gemm/threadblock/threadblock_swizzle.h>

// This one relies on what the others declare.
#include <cutlass/epilogue/threadblock/default_epilogue_tensor_op.h>

using cutlass::gemm::GemmShape;
using cutlass::layout::ColumnMajor;
using cutlass::layout::RowMajor;

template <class Element, class LayoutA, class LayoutB, int MmaDepth>
__device__ void gemm(Element* a, Element* b, float* c, float* d, int m, int n, int k) {
  // By default CUTLASS multiplies whatever shared memory holds for rows beyond the edge, and drops
  // the results. That is a read of memory never written.
  constexpr auto zero_fill = cutlass::gemm::SharedMemoryClearOption::kZfill;
  using Tile = GemmShape<64, 64, 32>;
  using Mma = typename cutlass::gemm::threadblock::DefaultMma<
      Element, LayoutA, 8, Element, LayoutB, 8, float, RowMajor, cutlass::arch::OpClassTensorOp,
      cutlass::arch::Sm80, Tile, GemmShape<32, 32, 32>, GemmShape<16, 8, MmaDepth>, 3,
      cutlass::arch::OpMultiplyAdd, false, zero_fill>::ThreadblockMma;
  using Scale = cutlass::epilogue::thread::LinearCombination<float, 4>;
  using Epilogue =
      typename cutlass::epilogue::threadblock::DefaultEpilogueTensorOp<Tile, typename Mma::Operator,
                                                                       1, Scale, 4>::Epilogue;
  using Swizzle = cutlass::gemm::threadblock::GemmIdentityThreadblockSwizzle<>;
  using Kernel = cutlass::gemm::kernel::Gemm<Mma, Epilogue, Swizzle, false>;

  const typename Kernel::Params params({m, n, k}, {int(gridDim.x), int(gridDim.y), 1},
                                       {a, LayoutA::packed({m, k})}, {b, LayoutB::packed({k, n})},
                                       {c, RowMajor(n)}, {d, RowMajor(n)}, {2.F, -1.F});
  __shared__ typename Kernel::SharedStorage storage;
  Kernel()(params, storage);
}

#define GEMM(name, Element, ...)                                                 \
  KERNEL name(Element* a, Element* b, float* c, float* d, int m, int n, int k) { \
    gemm<Element, __VA_ARGS__>(a, b, c, d, m, n, k);                             \
  }

GEMM(f16_k16, cutlass::half_t, RowMajor, ColumnMajor, 16)
GEMM(f16_k8, cutlass::half_t, ColumnMajor, RowMajor, 8)
GEMM(bf16_k16, cutlass::bfloat16_t, ColumnMajor, RowMajor, 16)
GEMM(bf16_k8, cutlass::bfloat16_t, RowMajor, ColumnMajor, 8)
