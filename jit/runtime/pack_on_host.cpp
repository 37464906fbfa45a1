#include "runtime/pack_on_host.hpp"

#include <algorithm>
#include <cstring>
#include <span>
#include <vector>

#include "runtime/tasks.hpp"

namespace espalier::detail::runtime {
namespace {

using kernels::PackWeight;
using Four = float __attribute__((vector_size(16), aligned(4), may_alias));

/// The floats in a cache line.
constexpr i64 kLineFloats = 16;

/// Reads `count` columns of four rows that are `pitch` apart, and writes column k at `place(k)`.
template <class Place>
void transpose_four(const float* from, i64 pitch, i64 count, const Place& place) {
  i64 k = 0;
  for (; k + 4 <= count; k += 4) {
    const auto row = [&](i64 i) { return *reinterpret_cast<const Four*>(from + i * pitch + k); };
    const Four ab_low = __builtin_shufflevector(row(0), row(1), 0, 4, 1, 5),
               ab_high = __builtin_shufflevector(row(0), row(1), 2, 6, 3, 7),
               cd_low = __builtin_shufflevector(row(2), row(3), 0, 4, 1, 5),
               cd_high = __builtin_shufflevector(row(2), row(3), 2, 6, 3, 7);
    const auto column = [&](i64 i) { return reinterpret_cast<Four*>(place(k + i)); };
    *column(0) = __builtin_shufflevector(ab_low, cd_low, 0, 1, 4, 5);
    *column(1) = __builtin_shufflevector(ab_low, cd_low, 2, 3, 6, 7);
    *column(2) = __builtin_shufflevector(ab_high, cd_high, 0, 1, 4, 5);
    *column(3) = __builtin_shufflevector(ab_high, cd_high, 2, 3, 6, 7);
  }
  for (; k < count; ++k) {
    for (i64 i = 0; i < 4; ++i) place(k)[i] = from[i * pitch + k];
  }
}

/// The weight is [out, taps, in]. One call packs a tile of outputs for one tap.
void pack_tile(const PackWeight& task, i64 tile, i64 tap, i64 tiles_n) {
  const i64 pitch = task.taps * task.in, block_n = task.block_n;
  const i64 columns = std::min(block_n, task.out - tile * block_n);
  const float* from =
      static_cast<const float*>(task.given) + tile * block_n * pitch + tap * task.in;
  float* to = static_cast<float*>(task.result) + (tap * tiles_n + tile) * task.in * block_n;
  if (columns < block_n) std::fill_n(to, task.in * block_n, 0.f);
  // A part of the inputs stays in L1, while each of its lines is filled in four steps.
  constexpr i64 kPart = 64;
  for (i64 k = 0; k < task.in; k += kPart) {
    const i64 count = std::min(kPart, task.in - k);
    i64 column = 0;
    for (; column + 4 <= columns; column += 4) {
      // The rows are too many, and too short, for the hardware's prefetcher.
      for (i64 i = 0; i < 4; ++i) {
        for (i64 at = 0; at < count; at += kLineFloats)
          __builtin_prefetch(from + (column + i) * pitch + k + count + at, 0, 2);
      }
      transpose_four(from + column * pitch + k, pitch, count,
                     [=](i64 i) { return to + (k + i) * block_n + column; });
    }
    for (; column < columns; ++column) {
      for (i64 i = k; i < k + count; ++i) to[i * block_n + column] = from[column * pitch + i];
    }
  }
}

/// The weight is [out, in, taps]. One call packs a line of outputs, which is whole, for all taps.
void pack_taps_last(const PackWeight& task, i64 first, std::span<const i64> places) {
  const i64 pitch = std::ssize(places), block_n = task.block_n;
  const float* from = static_cast<const float*>(task.given) + first * pitch;
  float* to =
      static_cast<float*>(task.result) + first / block_n * task.in * block_n + first % block_n;
  constexpr i64 kPart = 64;
  for (i64 at = 0; at < pitch; at += kPart) {
    for (i64 column = 0; column < kLineFloats; column += 4) {
      transpose_four(from + column * pitch + at, pitch, std::min(kPart, pitch - at),
                     [=](i64 i) { return to + places[at + i] + column; });
    }
  }
}

/// The weight is [in, taps, out]. One call packs a few inputs, whose memory is contiguous.
void pack_transposed(const PackWeight& task, i64 first, i64 last, i64 tiles_n) {
  const i64 block_n = task.block_n;
  for (i64 tap = 0; tap < task.taps; ++tap) {
    const i64 own_tap = task.mirrored ? task.taps - 1 - tap : tap;
    for (i64 k = first; k < last; ++k) {
      const float* from = static_cast<const float*>(task.given) + (k * task.taps + tap) * task.out;
      for (i64 tile = 0; tile < tiles_n; ++tile) {
        const i64 columns = std::min(block_n, task.out - tile * block_n);
        float* to =
            static_cast<float*>(task.result) + ((own_tap * tiles_n + tile) * task.in + k) * block_n;
        std::memcpy(to, from + tile * block_n, columns * sizeof(float));
        std::fill(to + columns, to + block_n, 0.f);
      }
    }
  }
}

}  // namespace

bool pack_on_host(const PackWeight& task) {
  if (task.from != PackWeight::From::f32 || task.groups != 1 || task.bands != 1 ||
      task.span != task.taps || task.padded_k != task.in || task.interleave != 1 || task.unpacks ||
      (task.mirrored && !task.transposed))
    return false;
  if (task.taps_last &&
      (task.transposed || task.out % task.block_n != 0 || task.block_n % kLineFloats != 0))
    return false;
  ++counters.launches;
  const Timed timed(Device::cpu(), PackWeight::kName);
  // A thread takes at least this many elements.
  constexpr i64 kLeast = 32768;
  const i64 tiles_n = ceil_div(task.out, task.block_n);
  if (task.transposed) {
    const i64 each = std::max<i64>(ceil_div(kLeast, task.taps * task.out), 4);
    cpu::parallel_for(ceil_div(task.in, each), [&](i64 part) {
      pack_transposed(task, part * each, std::min(task.in, (part + 1) * each), tiles_n);
    });
  } else if (task.taps_last) {
    std::vector<i64> places;
    places.reserve(task.in * task.taps);
    for (i64 k = 0; k < task.in; ++k) {
      for (i64 tap = 0; tap < task.taps; ++tap)
        places.push_back((tap * tiles_n * task.in + k) * task.block_n);
    }
    const i64 each = kLineFloats * ceil_div(kLeast, kLineFloats * std::ssize(places));
    cpu::parallel_for(ceil_div(task.out, each), [&](i64 part) {
      for (i64 first = part * each; first < std::min(task.out, (part + 1) * each);
           first += kLineFloats)
        pack_taps_last(task, first, places);
    });
  } else {
    const i64 count = tiles_n * task.taps, each = ceil_div(kLeast, task.in * task.block_n);
    cpu::parallel_for(ceil_div(count, each), [&](i64 part) {
      for (i64 at = part * each; at < std::min(count, (part + 1) * each); ++at)
        pack_tile(task, at / task.taps, at % task.taps, tiles_n);
    });
  }
  return true;
}

}  // namespace espalier::detail::runtime
