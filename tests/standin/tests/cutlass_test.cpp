// NVIDIA's tensor-core GEMMs, with every check on, against three loops. CUTLASS was written for the
// hardware's fragment layouts, so it gives the right product only if the stand-in has them too.
#include <array>
#include <bit>
#include <cstring>

#include "device.hpp"
#include "kernels/cutlass_sm90_facts.h"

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

const std::vector<std::string> kHeaders = {"-I" CUTLASS_INCLUDE, "-I" CUB_INCLUDE,
                                           "-I" CUDA_INCLUDE, "-default-device"};

Program for_sm_90a(const std::string& header) {
  std::vector<std::string> options = kHeaders;
  options.insert(options.end(), {"-arch=compute_90a", "-DNDEBUG"});
  return Program("#include \"" + header + '"', options);
}

/// Of a row-major matrix.
void encode_map(std::byte* params, const GemmFacts::Map& facts, CUdeviceptr matrix, int rows,
                int columns) {
  CUtensorMap map;
  const cuuint64_t sizes[] = {cuuint64_t(columns), cuuint64_t(rows), 1},
                   strides[] = {2 * sizes[0], 0};
  const cuuint32_t box[] = {facts.columns, facts.rows, 1}, steps[] = {1, 1, 1};
  ok(cuTensorMapEncodeTiled(&map, CU_TENSOR_MAP_DATA_TYPE_FLOAT16, 3, std::bit_cast<void*>(matrix),
                            sizes, strides, box, steps, CU_TENSOR_MAP_INTERLEAVE_NONE,
                            CUtensorMapSwizzle(facts.swizzle), CU_TENSOR_MAP_L2_PROMOTION_NONE,
                            CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE));
  std::memcpy(params + facts.offset, &map, sizeof map);
}

/// Where CUTLASS's sparse GEMM wants the 16 bits of metadata for 16 columns of a row of A.
int metadata_place(int row, int word, int rows) {
  row = row / 32 * 32 + row % 8 * 4 + row % 32 / 8;
  return (word / 2 * rows + row / 2 * 2 + word % 2) * 2 + row % 2;
}

}  // namespace

TEST_CASE_METHOD(Device, "CUTLASS multiplies float16 and bfloat16 matrices", "[cutlass]") {
  const Program cutlass("#include \"cutlass_gemm.cuh\"\nHALF_GEMMS", kHeaders);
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

TEST_CASE_METHOD(Device, "CUTLASS multiplies bytes, TF32 and a 2:4 sparse matrix", "[cutlass]") {
  const Program cutlass("#include \"cutlass_gemm.cuh\"\nBYTE_AND_SPARSE_GEMMS", kHeaders);
  // Whole tiles, since beyond an edge the sparse kernel reads shared memory that it never wrote.
  int m = 64, n = 128, k = 192;
  const auto launch = [&](const char* kernel, auto... operands) {
    void* arguments[] = {&operands..., &m, &n, &k};
    ok(cuLaunchKernel(cutlass.function(kernel), 1, 2, 1, 128, 1, 1, 0, nullptr, arguments,
                      nullptr));
  };
  const auto product = [&](const auto& a, const auto& b) {
    return tabulate(m * n, [&](int index) {
      decltype(a[0] * b[0]) sum = 0;
      for (int at = 0; at < k; ++at) sum += a[index / n * k + at] * b[index % n * k + at];
      return 2 * sum - 1;
    });
  };

  const auto a_bytes = tabulate(m * k, [](int index) { return int8_t(noise(index)); });
  const auto b_bytes = tabulate(n * k, [](int index) { return int8_t(noise(~index)); });
  const Buffer<int> sums(m * n);
  launch("s8_k32", Buffer<int8_t>(a_bytes), Buffer<int8_t>(b_bytes),
         Buffer<int>(std::vector(m * n, 1)), sums);
  CHECK(sums.read() == product(a_bytes, b_bytes));
  CHECK(last_launch().mma_multiply_adds == 64 * 128 * 192);

  std::vector<float> a(m * k);
  std::vector<uint16_t> kept, metadata(m * k / 16);
  for (int chunk = 0; chunk < m * k / 4; ++chunk) {
    const int pair = std::array{0b0100, 0b1000, 0b1001, 0b1100, 0b1101, 0b1110}[noise(chunk) % 6];
    for (const int at : {4 * chunk + pair % 4, 4 * chunk + pair / 4}) {
      a[at] = element(at);
      kept.push_back(encode(a[at], false));
    }
    metadata[metadata_place(4 * chunk / k, 4 * chunk % k / 16, m)] |= pair << 4 * (chunk % 4);
  }
  const auto b = tabulate(n * k, [](int index) { return element(~index); });
  const Buffer<float> d(m * n);
  launch("sparse_f16", Buffer<uint16_t>(kept),
         Buffer<uint16_t>(tabulate(n * k, [&](int at) { return encode(b[at], false); })),
         Buffer<float>(std::vector(m * n, 1.F)), d, Buffer<uint16_t>(metadata));
  CHECK(d.read() == product(a, b));
  CHECK(last_launch().mma_multiply_adds == 64 * 128 * 192 / 2);

  launch("tf32_k8", Buffer<float>(a), Buffer<float>(b), Buffer<float>(std::vector(m * n, 1.F)), d);
  CHECK(d.read() == product(a, b));
}

TEST_CASE_METHOD(Device, "CUTLASS's warp-specialised GEMMs, with TMA and with cp.async",
                 "[cutlass-sm90-gemms]") {
  const Program cutlass = for_sm_90a("cutlass_sm90.cuh");
  // M and N are no multiples of a tile, and each block has several tiles. K wraps the four stages
  // twice. It has no remainder, which the cp.async kernel would zero by stores with no proxy fence.
  constexpr int m = 200, n = 264, k = 576;
  // The results are small whole numbers, which bfloat16 holds exactly.
  const auto trit = [](int index) { return float(int(noise(index) % 3) - 1); };
  const auto left = [&](int row, int at) { return trit(row * k + at); };
  const auto right = [&](int column, int at) { return trit(~(column * k + at)); };
  const auto lefts = tabulate(m * k, trit),
             rights = tabulate(n * k, [&](int at) { return trit(~at); });
  const auto expected = tabulate(m * n, [&](int index) {
    const float *row = &lefts[index / n * k], *column = &rights[index % n * k];
    float sum = 0;
    for (int at = 0; at < k; ++at) sum += row[at] * column[at];
    return 2 * sum - trit(index);
  });

  for (const bool with_tma : {true, false}) {
    const std::string kernel = with_tma ? "with_tma" : "with_cp_async";
    INFO(kernel);
    const bool bfloat = !with_tma;
    const auto matrix = [&](const auto& at, int lines) {
      return Buffer<uint16_t>(tabulate(lines * k, [&](int i) {
        return encode(with_tma ? at(i / k, i % k) : at(i % lines, i / lines), bfloat);
      }));
    };
    const Buffer<uint16_t> a = matrix(left, m), b = matrix(right, n), d(m * n);
    const Buffer<uint16_t> c(
        tabulate(m * n, [&](int index) { return encode(trit(index), bfloat); }));
    const Buffer<std::byte> prepared(std::vector<std::byte>(4096));
    const Buffer<GemmFacts> found(std::vector<GemmFacts>(1));
    cutlass.launch(kernel + "_prepare", {1, 1}, prepared, found, a, b, c, d, m, n, k);
    const GemmFacts facts = found.read()[0];
    std::vector<std::byte> params = prepared.read();
    if (with_tma) {
      encode_map(params.data(), facts.maps[0], a.address, m, k);
      encode_map(params.data(), facts.maps[1], b.address, n, k);
      encode_map(params.data(), facts.maps[2], c.address, m, n);
      encode_map(params.data(), facts.maps[3], d.address, m, n);
    }

    CUfunction function = cutlass.function(kernel);
    ok(cuFuncSetAttribute(function, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES,
                          int(facts.shared_bytes)));
    for (const int seed : {0, 3}) {
      controls().shuffle(seed);
      void* arguments[] = {params.data()};
      ok(cuLaunchKernel(function, facts.blocks_x, facts.blocks_y, 1, facts.threads, 1, 1,
                        facts.shared_bytes, nullptr, arguments, nullptr));
      CHECK(d.read() ==
            tabulate(m * n, [&](int index) { return encode(expected[index], bfloat); }));
    }
    CHECK(last_launch().mma_multiply_adds == uint64_t(256) * (with_tma ? 384 : 320) * 576);
  }
}

TEST_CASE_METHOD(Device, "wgmma reads each of CuTe's layouts, and A from registers",
                 "[cutlass-sm90]") {
  const Program cute = for_sm_90a("cute_wgmma.cuh");
  constexpr int m = 64, n = 128, k = 64;
  const auto a = tabulate(m * k, element),
             b = tabulate(n * k, [](int index) { return element(~index); });
  const auto halves = [](const std::vector<float>& values) {
    return Buffer<uint16_t>(
        tabulate(values.size(), [&](int at) { return encode(values[at], false); }));
  };
  const auto expected = tabulate(m * n, [&](int index) {
    float sum = 0;
    for (int at = 0; at < k; ++at) sum += a[index / n * k + at] * b[index % n * k + at];
    return sum;
  });
  for (const char* kernel : {"k_inter", "k_sw32", "k_sw64", "k_sw128", "mn_inter", "mn_sw32",
                             "mn_sw64", "mn_sw128", "from_registers"}) {
    INFO(kernel);
    const Buffer<float> d(m * n);
    cute.launch(kernel, {1, 128}, halves(a), halves(b), d);
    CHECK(d.read() == expected);
  }
}
