// NVIDIA's tensor-core GEMMs, with every check on, against three loops. CUTLASS was written for the
// hardware's fragment layouts, so it gives the right product only if the stand-in has them too.
#include <bit>

#include "device.hpp"

namespace {

// No size is a multiple of the tile, so copies are predicated and zero-filled at every edge.
constexpr int kM = 136, kN = 72, kK = 168;

struct Variant {
  const char* kernel;
  bool bfloat;
  bool k_is_contiguous;  ///< A is row-major and B column-major, or else the other way round.
  int mma_depth;
};

/// Multiples of 1/8 below 8: exact in both formats, as their sums of products are in float32.
float element(int index) { return float(int(noise(index) % 127) - 63) / 8; }

uint16_t encode(float value, bool bfloat) {
  const auto bits = std::bit_cast<uint32_t>(value);
  if (bfloat || value == 0) return bits >> 16;
  return (bits >> 16 & 0x8000) | ((bits & 0x7fffffff) - ((127 - 15) << 23)) >> 13;
}

float a_at(int row, int k) { return element(row * kK + k); }
float b_at(int column, int k) { return element((kM + column) * kK + k); }

Buffer<uint16_t> operand(float (*at)(int, int), int lines, const Variant& variant) {
  return Buffer<uint16_t>(tabulate(lines * kK, [&](int index) {
    const float value =
        variant.k_is_contiguous ? at(index / kK, index % kK) : at(index % lines, index / lines);
    return encode(value, variant.bfloat);
  }));
}

}  // namespace

TEST_CASE_METHOD(Device, "CUTLASS multiplies float16 and bfloat16 matrices", "[cutlass]") {
  const Program cutlass("#include \"cutlass_gemm.cuh\"", {"-I" CUTLASS_INCLUDE, "-I" CUB_INCLUDE,
                                                          "-I" CUDA_INCLUDE, "-default-device"});
  const auto addend = tabulate(kM * kN, [](int index) { return element(-index); });
  const auto expected = tabulate(kM * kN, [&](int index) {
    float sum = 0;
    for (int k = 0; k < kK; ++k) sum += a_at(index / kN, k) * b_at(index % kN, k);
    return 2 * sum - addend[index];
  });

  for (const Variant& variant :
       {Variant{"f16_k16", false, true, 16}, Variant{"f16_k8", false, false, 8},
        Variant{"bf16_k16", true, false, 16}, Variant{"bf16_k8", true, true, 8}}) {
    INFO(variant.kernel);
    Buffer<uint16_t> a = operand(a_at, kM, variant), b = operand(b_at, kN, variant);
    Buffer<float> c(addend), d(kM * kN);
    int m = kM, n = kN, k = kK;
    void* arguments[] = {&a, &b, &c, &d, &m, &n, &k};
    ok(cuLaunchKernel(cutlass.function(variant.kernel), 3, 2, 1, 128, 1, 1, 0, nullptr, arguments,
                      nullptr));
    CHECK(d.read() == expected);

    // Whole tiles are multiplied: 192 by 128 by 192.
    const StandinLaunch& counts = last_launch();
    CHECK(counts.mma_multiply_adds == 192 * 128 * 192);
    CHECK(counts.mma_operations == uint64_t(12 * 16 * 192 / variant.mma_depth));
    // CUTLASS swizzles its tiles and pads its epilogue so that no access conflicts.
    CHECK(counts.shared_conflicts == 0);
    CHECK(counts.stores.bytes == kM * kN * sizeof(float));
  }
}
