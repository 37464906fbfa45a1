// The modifiers of floating-point instructions, as steps before and after the operation itself.
#pragma once

#include <cfenv>
#include <cmath>
#include <limits>

#include "isa/lanewise.hpp"

namespace standin {

/// The NaN that the hardware's float32 operations return, whatever NaN they were given.
template <class T>
T canonical(T value) {
  if constexpr (std::is_same_v<T, float>) {
    return std::isnan(value) ? std::bit_cast<float>(0x7fffffff) : value;
  } else {
    return value;
  }
}

inline float flush_subnormal(float value) {
  return std::fabs(value) < std::numeric_limits<float>::min() ? std::copysign(0.F, value) : value;
}

/// The host's mode for `rn`, `rz`, `rm` or `rp`, with or without an `i`. None means nearest.
int rounding_mode(std::string_view modifier);
/// Makes later steps round in `mode`. An instruction that leaves nearest must go back to it.
void emit_rounding(Decoder& decoder, int mode);

/// Runs `emit`, and has the steps that it emits round in `mode`.
template <class Emit>
Operand rounded(Decoder& decoder, int mode, Emit emit) {
  if (mode != FE_TONEAREST) emit_rounding(decoder, mode);
  const Operand result = emit();
  if (mode != FE_TONEAREST) emit_rounding(decoder, FE_TONEAREST);
  return result;
}

/// `.ftz` on a float32.
Operand emit_flush(Decoder& decoder, Operand result, Operand source);
/// `.sat`: clamps a float32, or a float64 if wide, to [0, 1], and makes NaN zero.
Operand emit_saturate(Decoder& decoder, Operand result, Operand source);

}  // namespace standin
