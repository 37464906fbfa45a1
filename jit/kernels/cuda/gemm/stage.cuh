// One stage of the GEMM's pipeline in shared memory, and the async copies that fill it.
#pragma once

#include "kernels/cuda/gemm/tile.cuh"

namespace espalier::kernels {

/// 16 bytes: the unit of `cp.async`, of a row of `ldmatrix`, and of the swizzle.
using Chunk = Words<16>;

ES_FN u32 shared_address(const void* pointer) { return u32(__cvta_generic_to_shared(pointer)); }

/// Keeps a value in a register. Otherwise the compiler recomputes it from `threadIdx` in each step.
ES_FN u32 pinned(u32 x) {
  asm volatile("" : "+r"(x));
  return x;
}

template <class T>
ES_FN const T* pinned(const T* pointer) {
  asm volatile("" : "+l"(pointer));
  __builtin_assume(__isGlobal(pointer));
  return pointer;
}

/// The operands of one step: `Rows` by `BlockK` of the gathered source, and `BlockK` by `BlockN` of
/// the weight.
template <class T, int Rows, int BlockN, int BlockK, int WeightBytes = BlockN* BlockK * sizeof(T)>
struct Stage {
  using Element = T;
  static constexpr int kRows = Rows, kBlockN = BlockN, kBlockK = BlockK;
  static constexpr int kPerChunk = sizeof(Chunk) / sizeof(T), kChunks = BlockK / kPerChunk;
  static constexpr int kWeightChunks = WeightBytes / sizeof(Chunk);
  static_assert(kChunks == 2 || kChunks == 4 || kChunks == 8);

  Chunk rows[Rows * kChunks];
  /// In the packed weight's own layout, which needs no swizzle. See `Packing` in jit/codegen.
  Chunk weights[kWeightChunks];

  /// Maps a chunk's row-major index to its place in `rows`. The XOR swizzle spreads the same chunk
  /// of eight adjacent rows over all the banks, so that reading them together has no bank conflict.
  ES_FN static constexpr u32 place(u32 index) { return index ^ (index / 8 % kChunks); }

  /// Given the byte offset of `place(index)`, returns that of `place(index + more)`. Either `more`
  /// is a multiple of 32, or `index + more` must carry no bit. A constant `more` costs one
  /// instruction at most.
  ES_FN static u32 moved(u32 bytes, u32 more) {
    return (bytes ^ place(more) % 8 * sizeof(Chunk)) + more / 8 * 8 * sizeof(Chunk);
  }

  template <int Lanes>
  ES_FN void put(u32 row, u32 first_column, const Vec<T, Lanes>& values) {
    constexpr int kPiece = smaller(Lanes, kPerChunk), kBytes = kPiece * sizeof(T);
    ES_UNROLL
    for (int first = 0; first < Lanes; first += kPiece) {
      const u32 column = first_column + first;
      T* to = reinterpret_cast<T*>(rows + place(row * kChunks + column / kPerChunk)) +
              column % kPerChunk;
      const auto piece = generate<kPiece>([&](int i) { return values.lanes[first + i]; });
      if constexpr (kBytes >= 4) {
        *reinterpret_cast<Words<kBytes>*>(to) = bit_cast<Words<kBytes>>(piece);
      } else {
        *reinterpret_cast<Vec<T, kPiece>*>(to) = piece;
      }
    }
  }

  /// Zeroes all the columns of `rows` but those from `first` up to `last`.
  template <int Threads>
  ES_FN void keep_columns(int first, int last) {
#pragma unroll 1
    for (u32 i = threadIdx.x; i < Rows * BlockK; i += Threads) {
      if (!within(i % BlockK, first, last)) put(i / BlockK, i % BlockK, Vec<T, 1>{});
    }
  }
};

// `AsyncCopies` is one thread's part of a copy of `Count` chunks from global to shared memory. Call
// `start` before a step's arithmetic and `commit` after it. A chunk that is not `present` reads
// nothing and writes zeros.
//
// From sm_80, `start` issues `cp.async`, `commit_group` closes the group, and `commit` does
// nothing. Other threads may read the chunks only after `wait_group` and a barrier.
#if __CUDA_ARCH__ >= 800

template <int Count, int Threads>
struct AsyncCopies {
  ES_FN void start(int, u32 to, const void* from, bool present = true) {
    asm volatile(
        "{ .reg .pred absent; setp.eq.u32 absent, %2, 0;"
        "  cp.async.cg.shared.global [%0], [%1], 16, absent; }" ::"r"(to),
        "l"(__cvta_generic_to_global(from)), "r"(u32(present))
        : "memory");
  }
  ES_FN void commit() {}
};

ES_FN void commit_group() { asm volatile("cp.async.commit_group;" ::: "memory"); }

/// Waits for this thread's copies, except those of the latest `Pending` groups.
template <int Pending>
ES_FN void wait_group() {
  asm volatile("cp.async.wait_group %0;" ::"n"(Pending) : "memory");
}

#else

/// Before sm_80 there is no `cp.async`: `start` loads into registers, and `commit` stores them.
template <int Count, int Threads>
struct AsyncCopies {
  Chunk held[pieces(Count, Threads)];
  u32 targets[pieces(Count, Threads)];

  ES_FN void start(int turn, u32 to, const void* from, bool present = true) {
    held[turn] = present ? *static_cast<const Chunk*>(from) : Chunk{};
    targets[turn] = to;
  }
  ES_FN void commit() {
    deal<Count, Threads>([&](int turn, int) {
      const u32* words = held[turn].lanes;
      asm volatile("st.shared.v4.b32 [%0], {%1, %2, %3, %4};" ::"r"(targets[turn]), "r"(words[0]),
                   "r"(words[1]), "r"(words[2]), "r"(words[3])
                   : "memory");
    });
  }
};

ES_FN void commit_group() {}

template <int Pending>
ES_FN void wait_group() {}

#endif

}  // namespace espalier::kernels
