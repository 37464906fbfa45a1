// wgmma: a warpgroup's asynchronous product of 64 rows by 16 values of k, with float32
// accumulators.
//
// Each warp has 16 of the rows, in the same registers as for `mma`. B is read from shared memory
// through a descriptor, and so is A unless it is in registers. A group of products is issued
// between `begin_products` and `commit_products`, and nothing may touch its accumulators or refill
// its operands until `await_products` has covered it.
#pragma once

#include "kernels/cuda/gemm/stage.cuh"

namespace espalier::kernels {

/// Where an operand is in shared memory.
struct Descriptor {
  u64 bits;

  /// The rows have `row_bytes`, and are swizzled as `Stage::place` does; with 16 they are not.
  /// `leading` and `stride` are the PTX manual's two byte offsets. Eight rows must be aligned.
  ES_FN Descriptor(const void* start, int row_bytes, u32 leading, u32 stride) {
    const u64 mode = row_bytes == 128 ? 1 : row_bytes == 64 ? 2 : row_bytes == 32 ? 3 : 0;
    bits = mode << 62 | u64(stride / 16) << 32 | leading / 16 << 16 |
           shared_address(start) / 16 % 16384;
  }

  /// The address field cannot carry, so 32 bits are enough.
  ES_FN Descriptor moved(u32 bytes) const {
    Descriptor result = *this;
    result.bits = bits >> 32 << 32 | (u32(bits) + bytes / 16);
    return result;
  }
};

/// A tile whose rows are longer than a swizzle's 128 bytes, kept as panels of 64 columns. It can be
/// an operand either way round: with k along its rows, or with k down them.
template <class T, int Rows, int Width>
struct PanelTile {
  using Element = T;
  static constexpr int kRows = Rows, kWidth = Width, kColumns = pieces(Width, 64) * 64;
  static constexpr int kPerChunk = 8, kChunks = kColumns / kPerChunk, kPitch = 8;
  static constexpr int kRowBytes = 128, kPanelBytes = Rows * kRowBytes;

  Chunk chunks[Rows * kChunks];

  ES_FN static u32 place(u32 row, u32 chunk) {
    return (chunk / 8 * Rows + row) * kPitch + (chunk ^ row) % 8;
  }
  ES_FN u32 address(u32 row, u32 chunk) const { return shared_address(chunks + place(row, chunk)); }
  ES_FN T* element(u32 row, u32 column) {
    return reinterpret_cast<T*>(chunks + place(row, column / kPerChunk)) + column % kPerChunk;
  }

  /// The 16 columns from `k`, of the rows from `row`.
  ES_FN Descriptor along(u32 row, int k) const {
    return descriptor().moved(row * kRowBytes).moved(k / 64 * kPanelBytes + k % 64 * sizeof(T));
  }
  /// The 16 rows from `k`, of the columns from `column`, which is a multiple of 64.
  ES_FN Descriptor down(u32 column, int k) const {
    return descriptor().moved(column / 64 * kPanelBytes).moved(k * kRowBytes);
  }

 private:
  ES_FN Descriptor descriptor() const { return {chunks, kRowBytes, kPanelBytes, 8 * kRowBytes}; }
};

ES_FN void begin_products() { asm volatile("wgmma.fence.sync.aligned;" ::: "memory"); }
ES_FN void commit_products() { asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory"); }

/// Waits for all groups but the latest `Pending`.
template <int Pending>
ES_FN void await_products() {
  asm volatile("wgmma.wait_group.sync.aligned %0;" ::"n"(Pending) : "memory");
}

/// The compiler takes a wgmma to be over when it is issued. This keeps it from moving a use of the
/// accumulators above a wait, or a change to them below `begin_products`.
template <int Pieces>
ES_FN void hold(float (&acc)[Pieces][4]) {
  ES_UNROLL
  for (int i = 0; i < 4 * Pieces; ++i) asm volatile("" : "+f"(acc[i / 4][i % 4])::"memory");
}

// PTX names every accumulator in the instruction, so each width has its own text.
// clang-format off
#define ES_PLACES_32 "%0, %1, %2, %3, %4, %5, %6, %7, %8, %9, %10, %11, %12, %13" \
  ", %14, %15"
#define ES_PLACES_64 ES_PLACES_32 \
  ", %16, %17, %18, %19, %20, %21, %22, %23, %24, %25, %26, %27, %28, %29" \
  ", %30, %31"
#define ES_PLACES_128 ES_PLACES_64 \
  ", %32, %33, %34, %35, %36, %37, %38, %39, %40, %41, %42, %43, %44, %45" \
  ", %46, %47, %48, %49, %50, %51, %52, %53, %54, %55, %56, %57, %58, %59" \
  ", %60, %61, %62, %63"
#define ES_PLACES_256 ES_PLACES_128 \
  ", %64, %65, %66, %67, %68, %69, %70, %71, %72, %73, %74, %75, %76, %77" \
  ", %78, %79, %80, %81, %82, %83, %84, %85, %86, %87, %88, %89, %90, %91" \
  ", %92, %93, %94, %95, %96, %97, %98, %99, %100, %101, %102, %103, %104, %105" \
  ", %106, %107, %108, %109, %110, %111, %112, %113, %114, %115, %116, %117, %118, %119" \
  ", %120, %121, %122, %123, %124, %125, %126, %127"
#define ES_ACC_8(n) "+f"(acc[n][0]), "+f"(acc[n][1]), "+f"(acc[n][2]), "+f"(acc[n][3])
#define ES_ACC_32(n) ES_ACC_8(n), ES_ACC_8(n + 1), ES_ACC_8(n + 2), ES_ACC_8(n + 3)
#define ES_ACC_64(n) ES_ACC_32(n), ES_ACC_32(n + 4)
#define ES_ACC_128(n) ES_ACC_64(n), ES_ACC_64(n + 8)
#define ES_ACC_256(n) ES_ACC_128(n), ES_ACC_128(n + 16)
#define ES_WGMMA_AS(type, columns, adds, operands, ...)                                        \
  asm volatile("{ .reg .pred adds; setp.ne.u32 adds, " adds ", 0;"                             \
               "  wgmma.mma_async.sync.aligned.m64n" #columns "k16.f32." type "." type         \
               " {" ES_PLACES_##columns "}, " operands "; }" : ES_ACC_##columns(0) : __VA_ARGS__)
#define ES_WGMMA(columns, ...)                                                                 \
  if constexpr (8 * Pieces == columns && is_same<T, f16>) ES_WGMMA_AS("f16", columns, __VA_ARGS__); \
  if constexpr (8 * Pieces == columns && is_same<T, bf16>) ES_WGMMA_AS("bf16", columns, __VA_ARGS__)

/// `acc` = a b, plus `acc` if it `adds`. If `Down`, k runs down the rows of both operands.
template <class T, bool Down = false, int Pieces>
ES_FN void wgmma(float (&acc)[Pieces][4], Descriptor a, Descriptor b, bool adds = true) {
  static_assert(Pieces == 4 || Pieces == 8 || Pieces == 16 || Pieces == 32);
#define ES_INPUTS "r"(u32(adds)), "l"(a.bits), "l"(b.bits), "n"(int(Down))
  ES_WGMMA(32, "%16", "%17, %18, adds, 1, 1, %19, %19", ES_INPUTS);
  ES_WGMMA(64, "%32", "%33, %34, adds, 1, 1, %35, %35", ES_INPUTS);
  ES_WGMMA(128, "%64", "%65, %66, adds, 1, 1, %67, %67", ES_INPUTS);
  ES_WGMMA(256, "%128", "%129, %130, adds, 1, 1, %131, %131", ES_INPUTS);
#undef ES_INPUTS
}

/// `acc` += a b, where `a` is in registers as for `mma`, and k runs down the rows of `b`.
template <class T, int Pieces>
ES_FN void wgmma(float (&acc)[Pieces][4], const Chunk& a, Descriptor b) {
  static_assert(Pieces == 8 || Pieces == 16);
#define ES_INPUTS "r"(a.lanes[0]), "r"(a.lanes[1]), "r"(a.lanes[2]), "r"(a.lanes[3]), "l"(b.bits)
  ES_WGMMA(64, "1", "{%32, %33, %34, %35}, %36, adds, 1, 1, 1", ES_INPUTS);
  ES_WGMMA(128, "1", "{%64, %65, %66, %67}, %68, adds, 1, 1, 1", ES_INPUTS);
#undef ES_INPUTS
}
// clang-format on

}  // namespace espalier::kernels
