// Packs a float weight into the layout that the GEMM kernels read, padded with zeros:
//
//   [taps, bands, tiles_n, padded_k / interleave, block_n, interleave]
//
// A band is a few groups joined into one block-diagonal matrix. In all the packing tasks,
// `padded_k` is a band's whole padded input width, not one step's. See `Packing` in jit/codegen.
#pragma once

#include "kernels/half.hpp"
#include "kernels/task.hpp"

namespace espalier::kernels {

/// Each index writes `run` consecutive elements, within one row of `block_n` outputs. If
/// `interleave` is more than 1, `run` must be 1. If it is 2 or 8, the packed weight has the
/// weight's own half type.
struct PackWeight {
  ES_TASK(PackWeight, "pack.hpp");
  enum class From : i64 { f32, f16, bf16 };

  /// The weight and its packed form, or the reverse if it `unpacks`.
  const void* given;
  void* result;
  From from;
  /// The weight is [taps / span, out, span, in], and its outputs fall into `groups`.
  i64 out, taps, span, in, groups;
  i64 bands, block_n, padded_k, interleave, run;
  /// As in the IR's `GatherGemm`.
  bool transposed, mirrored, taps_last;
  bool unpacks;

  /// The offset in the weight of a band's element for input `k` and output `column`, or -1 for a
  /// zero.
  ES_FN i64 find(i64 tap, i64 band, i64 k, i64 column) const {
    const i64 band_out = out / bands;
    if (groups > bands) k -= column / (out / groups) * in;
    if (column >= band_out || k < 0 || k >= in) return -1;
    if (mirrored) tap = taps - 1 - tap;
    if (transposed) {
      const i64 output = band * band_out + column, each = out / groups;
      const i64 input = output / each * in + k;
      return taps_last ? (input * each + output % each) * taps + tap
                       : (input * taps + tap) * each + output % each;
    }
    if (taps_last) return ((band * band_out + column) * in + k) * taps + tap;
    return ((tap / span * out + band * band_out + column) * span + tap % span) * in + k;
  }

  ES_FN bool keeps_type() const { return interleave == 2 || interleave == 8; }

  ES_FN float read(i64 at) const {
    if (from == From::f32) return static_cast<const float*>(given)[at];
    if (from == From::f16) return widen(static_cast<const f16*>(given)[at]);
    return widen(static_cast<const bf16*>(given)[at]);
  }

  ES_FN void unpack(i64 at, i64 source) const {
    if (keeps_type())
      return void(static_cast<u16*>(result)[source] = static_cast<const u16*>(given)[at]);
    const float value = static_cast<const float*>(given)[at];
    if (from == From::f32) static_cast<float*>(result)[source] = value;
    if (from == From::f16) static_cast<f16*>(result)[source] = narrow_to_f16(value);
    if (from == From::bf16) static_cast<bf16*>(result)[source] = narrow_to_bf16(value);
  }

  ES_FN void operator()(i64 index) const {
    const i64 tiles_n = (out / bands + block_n - 1) / block_n, at = index * run;
    const i64 slab = at / (padded_k * block_n), place = at % (padded_k * block_n) / interleave;
    const i64 tap = slab / tiles_n / bands, band = slab / tiles_n % bands;
    const i64 k = place / block_n * interleave + at % interleave;
    const i64 first = slab % tiles_n * block_n + place % block_n;
    // With one group, a run's sources are evenly spaced.
    const i64 start = find(tap, band, k, first), step = find(tap, band, k, first + 1) - start;
    const bool even = groups == 1 && start >= 0 && first + run <= out;
    for (i64 i = 0; i < run; ++i) {
      const i64 source = even ? start + i * step : find(tap, band, k, first + i);
      if (unpacks) {
        if (source >= 0) unpack(at + i, source);
      } else if (keeps_type()) {
        static_cast<u16*>(result)[at + i] = source < 0 ? 0 : static_cast<const u16*>(given)[source];
      } else {
        static_cast<float*>(result)[at + i] = source < 0 ? 0.f : read(source);
      }
    }
  }
};

}  // namespace espalier::kernels
