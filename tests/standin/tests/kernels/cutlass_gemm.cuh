// CUTLASS's sm_80 tensor-core GEMMs: D = 2 A B - C in tiles of 64 by 64, through three stages of
// cp.async. Between them the kernels of HALF_GEMMS use both element types, both depths of mma, and
// ldmatrix plain and transposed for each operand.
#include <cutlass/epilogue/thread/linear_combination.h>
#include <cutlass/gemm/kernel/gemm.h>
#include <cutlass/gemm/kernel/sparse_gemm.h>
#include <cutlass/gemm/threadblock/default_mma.h>
#include <cutlass/gemm/threadblock/default_sparse_mma.h>
#include <cutlass/gemm/threadblock/threadblock_swizzle.h>

// This one relies on what the others declare.
#include <cutlass/epilogue/threadblock/default_epilogue_tensor_op.h>

using cutlass::arch::OpClassTensorOp;
using cutlass::arch::Sm80;
using cutlass::gemm::GemmShape;
using cutlass::layout::ColumnMajor;
using cutlass::layout::RowMajor;
using Swizzle = cutlass::gemm::threadblock::GemmIdentityThreadblockSwizzle<>;

template <class Mma, class Sum>
using Epilogue = typename cutlass::epilogue::threadblock::DefaultEpilogueTensorOp<
    typename Mma::Shape, typename Mma::Operator, 1,
    cutlass::epilogue::thread::LinearCombination<Sum, 4>, 4>::Epilogue;

template <class Element, class LayoutA, class LayoutB, int MmaDepth,
          class Operator = cutlass::arch::OpMultiplyAdd, class Sum>
__device__ void gemm(Element* a, Element* b, Sum* c, Sum* d, int m, int n, int k) {
  // By default CUTLASS multiplies whatever shared memory holds for rows beyond the edge, and drops
  // the results. That is a read of memory never written.
  constexpr auto zero_fill = cutlass::gemm::SharedMemoryClearOption::kZfill;
  constexpr int access = 16 / sizeof(Element), depth = 4 * access;
  using Mma = typename cutlass::gemm::threadblock::DefaultMma<
      Element, LayoutA, access, Element, LayoutB, access, Sum, RowMajor, OpClassTensorOp, Sm80,
      GemmShape<64, 64, depth>, GemmShape<32, 32, depth>, GemmShape<16, 8, MmaDepth>, 3, Operator,
      false, zero_fill>::ThreadblockMma;
  using Kernel = cutlass::gemm::kernel::Gemm<Mma, Epilogue<Mma, Sum>, Swizzle, false>;

  const typename Kernel::Params params({m, n, k}, {int(gridDim.x), int(gridDim.y), 1},
                                       {a, LayoutA::packed({m, k})}, {b, LayoutB::packed({k, n})},
                                       {c, RowMajor(n)}, {d, RowMajor(n)}, {Sum(2), Sum(-1)});
  __shared__ typename Kernel::SharedStorage storage;
  Kernel()(params, storage);
}

/// `a` has two of every four elements, and `e` their places.
template <class Element>
__device__ void sparse_gemm(Element* a, Element* b, float* c, float* d, unsigned short* e, int m,
                            int n, int k) {
  using Mma = typename cutlass::gemm::threadblock::DefaultSparseMma<
      Element, RowMajor, 8, Element, ColumnMajor, 8, float, RowMajor, OpClassTensorOp, Sm80,
      GemmShape<64, 64, 64>, GemmShape<32, 32, 64>, GemmShape<16, 8, 32>, 3,
      cutlass::arch::OpMultiplyAdd>::ThreadblockMma;
  using Kernel = cutlass::gemm::kernel::SparseGemm<Mma, Epilogue<Mma, float>, Swizzle, false>;

  const typename Kernel::Params params(
      {m, n, k}, {int(gridDim.x), int(gridDim.y), 1}, {a, RowMajor(k / 2)}, {b, ColumnMajor(k)},
      {c, RowMajor(n)}, {d, RowMajor(n)}, {e, Kernel::LayoutE::packed({m, k / 16})}, {2.F, -1.F});
  __shared__ typename Kernel::SharedStorage storage;
  Kernel()(params, storage);
}

#define GEMM(name, Element, Sum, ...)                                        \
  KERNEL name(Element* a, Element* b, Sum* c, Sum* d, int m, int n, int k) { \
    gemm<Element, __VA_ARGS__>(a, b, c, d, m, n, k);                         \
  }

#define HALF_GEMMS                                                      \
  GEMM(f16_k16, cutlass::half_t, float, RowMajor, ColumnMajor, 16)      \
  GEMM(f16_k8, cutlass::half_t, float, ColumnMajor, RowMajor, 8)        \
  GEMM(bf16_k16, cutlass::bfloat16_t, float, ColumnMajor, RowMajor, 16) \
  GEMM(bf16_k8, cutlass::bfloat16_t, float, RowMajor, ColumnMajor, 8)

#define BYTE_AND_SPARSE_GEMMS                                                                      \
  GEMM(s8_k32, int8_t, int, RowMajor, ColumnMajor, 32, cutlass::arch::OpMultiplyAddSaturate)       \
  GEMM(tf32_k8, cutlass::tfloat32_t, float, RowMajor, ColumnMajor, 8)                              \
  KERNEL sparse_f16(cutlass::half_t* a, cutlass::half_t* b, float* c, float* d, unsigned short* e, \
                    int m, int n, int k) {                                                         \
    sparse_gemm(a, b, c, d, e, m, n, k);                                                           \
  }
