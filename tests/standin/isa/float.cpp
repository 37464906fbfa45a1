// float32 and float64 arithmetic. The approximate instructions give the host's accurate result,
// which is within their documented error, but need not be the hardware's in the last bits.
#include "isa/isa.hpp"
#include "isa/rounding.hpp"

namespace standin {
namespace {

/// As `map`, with the rounding, flushing and saturation that the instruction asks for.
template <class F>
void map_float(Decoder& d, F) {
  const int mode = rounding_mode(d.take_any({"rn", "rz", "rm", "rp"}));
  const bool flush = d.take("ftz") && std::is_same_v<typename Lanewise<F>::Result, float>;
  const Operand result = rounded(d, mode, [&] {
    return Lanewise<F>::emit(d, [&](Operand source) {
      return flush ? emit_flush(d, d.temporary(false), source) : source;
    });
  });
  if (flush) emit_flush(d, result, result);
  if (d.take("sat")) emit_saturate(d, result, result);
}

template <class Visit>
void with_float(Decoder& d, Visit visit) {
  with_type<float, double>(d, d.take_type(), visit);
}

void decode_float_add(Decoder& d) {
  with_float(d, [&]<class T>(T) { map_float(d, [](T a, T b) { return canonical(a + b); }); });
}

void decode_float_sub(Decoder& d) {
  with_float(d, [&]<class T>(T) { map_float(d, [](T a, T b) { return canonical(a - b); }); });
}

void decode_mul(Decoder& d) {
  with_float(d, [&]<class T>(T) { map_float(d, [](T a, T b) { return canonical(a * b); }); });
}

void decode_fma(Decoder& d) {
  with_float(d, [&]<class T>(T) {
    map_float(d, [](T a, T b, T c) { return canonical(std::fma(a, b, c)); });
  });
}

void decode_float_div(Decoder& d) {
  if (d.take("approx")) {
    // The reciprocal of a divisor above 2^126 is flushed to zero, which callers must live with.
    d.require("f32");
    return map_float(d, [](float a, float b) {
      return canonical(std::fabs(b) > 0x1p126F ? a * std::copysign(0.F, b) : a / b);
    });
  }
  d.take("full");
  with_float(d, [&]<class T>(T) { map_float(d, [](T a, T b) { return canonical(a / b); }); });
}

void decode_rcp(Decoder& d) {
  d.take("approx");
  with_float(d, [&]<class T>(T) { map_float(d, [](T a) { return canonical(1 / a); }); });
}

void decode_sqrt(Decoder& d) {
  d.take("approx");
  with_float(d, [&]<class T>(T) { map_float(d, [](T a) { return canonical(std::sqrt(a)); }); });
}

void decode_rsqrt(Decoder& d) {
  d.require("approx");
  with_float(d, [&]<class T>(T) {
    map_float(d, [](T a) { return canonical(static_cast<T>(1 / std::sqrt(double{a}))); });
  });
}

template <float (*Function)(float)>
void decode_approximation(Decoder& d) {
  d.require("approx");
  d.require("f32");
  map_float(d, [](float a) { return canonical(Function(a)); });
}

void decode_float_abs(Decoder& d) {
  with_float(d, [&]<class T>(T) { map_float(d, [](T a) { return std::fabs(a); }); });
}

void decode_float_neg(Decoder& d) {
  with_float(d, [&]<class T>(T) { map_float(d, [](T a) { return -a; }); });
}

void decode_copysign(Decoder& d) {
  with_float(d,
             [&]<class T>(T) { map(d, [](T sign, T size) { return std::copysign(size, sign); }); });
}

/// A NaN loses to a number, and -0 is less than +0.
template <bool Max, class T>
T extreme(T a, T b) {
  if (a == b) return from_slot<T>(Max ? to_slot(a) & to_slot(b) : to_slot(a) | to_slot(b));
  return canonical(std::isnan(b) || (Max ? a > b : a < b) ? a : b);
}

template <bool Max>
void decode_extreme(Decoder& d) {
  if (d.take("NaN")) {
    d.needs(80);
    d.require("f32");
    return map_float(d, [](float a, float b) {
      return std::isunordered(a, b) ? canonical(a + b) : extreme<Max>(a, b);
    });
  }
  with_float(d, [&]<class T>(T) { map_float(d, [](T a, T b) { return extreme<Max>(a, b); }); });
}

}  // namespace

Opcodes float_opcodes() {
  static constexpr Opcode kOpcodes[] = {{"add", decode_float_add},
                                        {"sub", decode_float_sub},
                                        {"mul", decode_mul},
                                        {"fma", decode_fma},
                                        {"mad", decode_fma},
                                        {"div", decode_float_div},
                                        {"rcp", decode_rcp},
                                        {"sqrt", decode_sqrt},
                                        {"rsqrt", decode_rsqrt},
                                        {"ex2", decode_approximation<exp2f>},
                                        {"lg2", decode_approximation<log2f>},
                                        {"sin", decode_approximation<sinf>},
                                        {"cos", decode_approximation<cosf>},
                                        {"tanh", decode_approximation<tanhf>},
                                        {"abs", decode_float_abs},
                                        {"neg", decode_float_neg},
                                        {"copysign", decode_copysign},
                                        {"min", decode_extreme<false>},
                                        {"max", decode_extreme<true>}};
  return kOpcodes;
}

}  // namespace standin
