#include "isa/rounding.hpp"

namespace standin {

int rounding_mode(std::string_view modifier) {
  if (modifier.starts_with("rz")) return FE_TOWARDZERO;
  if (modifier.starts_with("rm")) return FE_DOWNWARD;
  if (modifier.starts_with("rp")) return FE_UPWARD;
  return FE_TONEAREST;
}

// As a step of its own, the change of mode is beyond the optimiser's power to move.
void emit_rounding(Decoder& decoder, int mode) {
  const Handler set = [](Warp&, const Step& step, Mask) { std::fesetround(int(step.target)); };
  decoder.emit(set).target = mode;
}

Operand emit_flush(Decoder& decoder, Operand result, Operand source) {
  const auto flush = [](float a) { return flush_subnormal(a); };
  return compute_into(decoder, result, flush, source);
}

Operand emit_saturate(Decoder& decoder, Operand result, Operand source) {
  const auto emit = [&]<class T>(T) {
    const auto saturate = [](T a) -> T { return a > 1 ? 1 : a > 0 ? a : 0; };
    return compute_into(decoder, result, saturate, source);
  };
  return source.wide ? emit(0.0) : emit(0.F);
}

}  // namespace standin
