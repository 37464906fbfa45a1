// The multiply-accumulate step of the CPU's GEMM, for each type of operand. `add` broadcasts one
// 32-bit word of a source row, multiplies it by a vector of the weight's words, and adds the result
// to a vector of accumulators. A word holds `kInputs` inputs.
#pragma once

#include "kernels/cpu/rows.hpp"

namespace espalier::kernels {

struct FloatTerms {
  using Source = float;
  using Word = float;
  static constexpr int kInputs = 1;

  ES_FN static Vec<float> add(float source, Vec<float> weights, Vec<float> acc) {
    return fma(source, weights, acc);
  }
  ES_FN static void pair_up(const float*, int, float*) {}
};

#ifdef __AVX512BF16__
/// Two inputs of bfloat16, in the bits of a float. Subnormal numbers count as zero. The compilers'
/// versions disagree on the types of these instructions' built-in functions.
struct BFloat16Terms {
  using Source = bf16;
  using Word = float;
  static constexpr int kInputs = 2;

  ES_FN static Vec<float> add(float source, Vec<float> weights, Vec<float> acc) {
    const Vec<int> x = all<Vec<int>>(bit_cast<int>(source));
#ifdef __clang__
    asm("vdpbf16ps %2, %1, %0" : "+v"(acc) : "v"(x), "v"(weights));
    return acc;
#else
    // Around an `asm`, GCC would spill the accumulators.
#if __GNUC__ >= 13
    using Halves = Vec<__bf16, 2 * kLanes>;
#else
    using Halves = Vec<short, 2 * kLanes>;
#endif
    return __builtin_ia32_dpbf16ps_v16sf(acc, Halves(x), Halves(weights));
#endif
  }

  /// Rounds a staged row of `count` floats to words. The two may start at the same place.
  ES_FN static void pair_up(const float* row, int count, float* words) {
    for (int at = 0; at < count; at += kLanes) {
      const Vec<float> run =
          lane_numbers() < count - at ? read<float, kLanes>(row + at) : Vec<float>{};
      Vec<u16> halves;
      asm("vcvtneps2bf16 %1, %0" : "=v"(halves) : "v"(run));
      write<kLanes>(words + at / 2, halves);
    }
  }

  /// Rounds two vectors to one of words, each of which has a lane of `first` and of `second`.
  ES_FN static Vec<float> pair(Vec<float> first, Vec<float> second) {
    const Vec<int> interleaving = lane_numbers() * 0x10001 + (kLanes << 16);
    Vec<float> words;
    asm("vcvtne2ps2bf16 %1, %2, %0" : "=v"(words) : "v"(first), "v"(second));
    asm("vpermw %1, %2, %0" : "=v"(words) : "v"(words), "v"(interleaving));
    return words;
  }
};
#endif

/// A prologue's sink that subtracts `shift` from integers and stages them as `T`.
template <class T>
struct Shifted {
  T* row;
  int shift;

  /// Stages a row straight from memory, with no prologue. Staged rows are padded to whole vectors.
  template <int Width, class Source>
  ES_FN void copy(const Source* from) const {
    constexpr int kRun = sizeof(Vec<int>) / sizeof(T);
    const auto copy_run = [&](int at, int count) ES_INLINE {
      Vec<Source, kRun> run{};
      __builtin_memcpy(&run, from + at, count);
      write<kRun>(row + at, widened(run) - T(shift));
    };
    for (int at = 0; at + kRun <= Width; at += kRun) copy_run(at, kRun);
    if constexpr (Width % kRun != 0) copy_run(Width / kRun * kRun, Width % kRun);
  }

  template <class Bytes>
  ES_FN static auto widened(Bytes run) {
    return __builtin_convertvector(run, Vec<T, sizeof run>);
  }
};

template <class T, int Count, class X>
ES_FN void stage(Shifted<T> to, Run<kLanes, Count> run, X value) {
  write_padded(to.row, run, low_bits<T>(all<Vec<int>>(value) - to.shift));
}

#ifdef __AVX2__

/// Inputs widened to 16 bits, for CPUs without VNNI. Their byte instruction, `vpmaddubsw`,
/// saturates, while `vpmaddwd` is exact. 16 bits also leave room to subtract the zero point during
/// staging.
template <class Integer>
struct PairTerms {
  using Source = Integer;
  using Word = int;
  static constexpr int kInputs = 2;

  ES_FN static Shifted<short> sink(int* row, int zero) {
    return {reinterpret_cast<short*>(row), zero};
  }

  ES_FN static Vec<int> add(int source, Vec<int> weights, Vec<int> acc) {
    using Pairs = Vec<short, 2 * kLanes>;
    const Pairs x = Pairs(all<Vec<int>>(source)), w = Pairs(weights);
#if !defined(__AVX512F__)
    acc += __builtin_ia32_pmaddwd256(x, w);
#elif defined(__clang__)
    acc += __builtin_ia32_pmaddwd512(x, w);
#else
    acc += __builtin_ia32_pmaddwd512_mask(x, w, Vec<int>{}, -1);
#endif
    // Compilers would do all the multiplications first, and run out of registers.
    asm volatile("" : "+v"(acc));
    return acc;
  }
};

#endif

/// Unsigned source bytes times signed weight bytes, as VNNI requires. A signed source is made
/// unsigned by adding 128, which the zero-point correction takes out again.
template <class Integer>
struct ByteTerms {
  using Source = Integer;
  using Word = int;
  static constexpr int kInputs = 4, kShift = is_same<Source, i8> ? -128 : 0;

  ES_FN static Shifted<u8> sink(int* row, int) { return {reinterpret_cast<u8*>(row), kShift}; }

  ES_FN static Vec<int> add(int source, Vec<int> weights, Vec<int> acc) {
    const Vec<int> x = all<Vec<int>>(source);
#if defined(__AVX512VNNI__) && defined(__clang__)
    return __builtin_ia32_vpdpbusd512(acc, x, weights);
#elif defined(__AVX512VNNI__)
    return __builtin_ia32_vpdpbusd_v16si(acc, x, weights);
#elif defined(__AVXVNNI__) && defined(__clang__)
    return __builtin_ia32_vpdpbusd256(acc, x, weights);
#elif defined(__AVXVNNI__)
    return __builtin_ia32_vpdpbusd_v8si(acc, x, weights);
#else
    // A product of two bytes fits 16 bits, and every vector unit multiplies those.
    using Signed = Vec<short, 2 * kLanes>;
    const Vec<u16, 2 * kLanes> bytes = Vec<u16, 2 * kLanes>(x);
    const auto even = Vec<int>(Signed(bytes & 255) * (Signed(weights) << 8 >> 8));
    const auto odd = Vec<int>(Signed(bytes >> 8) * (Signed(weights) >> 8));
    return acc + (even << 16 >> 16) + (even >> 16) + (odd << 16 >> 16) + (odd >> 16);
#endif
  }
};

}  // namespace espalier::kernels
