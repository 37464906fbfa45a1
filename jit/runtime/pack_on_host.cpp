#include "runtime/pack_on_host.hpp"

#include <algorithm>
#include <cstring>
#include <span>
#include <vector>

#include "kernels/move.hpp"
#include "runtime/tasks.hpp"

namespace espalier::detail::runtime {
namespace {

using kernels::PackWeight;

/// The floats in a cache line.
constexpr i64 kLineFloats = 16;

/// Reads `count` columns of four rows that are `pitch` apart, and writes column k at `place(k)`.
template <class Place>
void transpose_four(const float* from, i64 pitch, i64 count, const Place& place) {
  i64 k = 0;
  for (; k + 4 <= count; k += 4)
    kernels::transpose_square(from + k, pitch, [&](i64 i) { return place(k + i); });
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

/// The same for a weight of bfloat16, whose words each take an output of two inputs. `task.in`
/// counts those pairs.
void pack_transposed_pairs(const PackWeight& task, i64 first, i64 last, i64 tiles_n) {
  using Halves = std::uint16_t __attribute__((vector_size(16), aligned(2), may_alias));
  const i64 block_n = task.block_n, pitch = task.taps * task.out;
  for (i64 tap = 0; tap < task.taps; ++tap) {
    const i64 own_tap = task.mirrored ? task.taps - 1 - tap : tap;
    for (i64 k = first; k < last; ++k) {
      for (i64 tile = 0; tile < tiles_n; ++tile) {
        const auto* from = static_cast<const std::uint16_t*>(task.given) + 2 * k * pitch +
                           tap * task.out + tile * block_n;
        auto* to = static_cast<std::uint16_t*>(task.result) +
                   2 * ((own_tap * tiles_n + tile) * task.in + k) * block_n;
        const i64 columns = std::min(block_n, task.out - tile * block_n);
        i64 c = 0;
        for (; c + 8 <= columns; c += 8) {
          const Halves a = *reinterpret_cast<const Halves*>(from + c),
                       b = *reinterpret_cast<const Halves*>(from + pitch + c);
          *reinterpret_cast<Halves*>(to + 2 * c) =
              __builtin_shufflevector(a, b, 0, 8, 1, 9, 2, 10, 3, 11);
          *reinterpret_cast<Halves*>(to + 2 * c + 8) =
              __builtin_shufflevector(a, b, 4, 12, 5, 13, 6, 14, 7, 15);
        }
        for (; c < columns; ++c) to[2 * c] = from[c], to[2 * c + 1] = from[pitch + c];
        std::fill(to + 2 * columns, to + 2 * block_n, 0);
      }
    }
  }
}

}  // namespace

bool pack_on_host(PackWeight task) {
  // Two adjacent inputs of bfloat16 move as one float would.
  const bool paired = task.interleave == 2 && task.in % 2 == 0 && !task.taps_last &&
                      address(task.given) % sizeof(float) == 0;
  if (paired)
    task.from = PackWeight::From::f32, task.interleave = 1, task.in /= 2, task.padded_k /= 2;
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
      (paired ? pack_transposed_pairs : pack_transposed)(
          task, part * each, std::min(task.in, (part + 1) * each), tiles_n);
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
