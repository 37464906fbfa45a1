// cvt. The source is widened without loss, so that whatever the two types there is one rounding.
#include <algorithm>

#include "isa/halves.hpp"
#include "isa/isa.hpp"
#include "isa/rounding.hpp"

namespace standin {
namespace {

/// Rounds to a value of `Format` in the current mode.
template <class Format>
float round_to(double value) {
  if (value == 0 || !std::isfinite(value)) return static_cast<float>(value);
  const int last_place =
      std::max(std::ilogb(value), Format::kLeastExponent) - Format::kFractionBits;
  const double result = std::ldexp(std::nearbyint(std::ldexp(value, -last_place)), last_place);
  if (std::fabs(result) <= Format::kLargest) return static_cast<float>(result);
  const bool rounds_outwards = std::nearbyint(std::copysign(0.75, value)) != 0;
  return static_cast<float>(std::copysign(rounds_outwards ? HUGE_VAL : Format::kLargest, value));
}

/// `value` is whole, infinite or NaN.
template <class T>
T clamp_to(double value, T if_nan) {
  using Limits = std::numeric_limits<T>;
  if (std::isnan(value)) return if_nan;
  if (value <= static_cast<double>(Limits::min())) return Limits::min();
  return value >= static_cast<double>(Limits::max()) ? Limits::max() : static_cast<T>(value);
}

class Conversion {
 public:
  explicit Conversion(Decoder& decoder) : d_(decoder), to_(d_.take_type()), from_(d_.take_type()) {
    const std::string_view rounding =
        d_.take_any({"rn", "rz", "rm", "rp", "rni", "rzi", "rmi", "rpi"});
    mode_ = rounding_mode(rounding);
    to_whole_ = rounding.ends_with('i');
    flush_ = d_.take("ftz");
    saturate_ = d_.take("sat");
    // Conversions of bfloat16 came first to and from float32, and only later with other types.
    if (to_.kind == Type::BFloat) d_.needs(from_ == type_of<float>() ? 80 : 90);
    if (from_.kind == Type::BFloat) d_.needs(to_ == type_of<float>() ? 80 : 90);
    if (is_pair(to_)) d_.needs(80);
    if (is_pair(from_) || (is_pair(to_) && rounding != "rn" && rounding != "rz")) d_.unsupported();
  }

  void emit() {
    const Operand result = d_.loose_destination(d_.argument(0), to_);
    if (to_.is_integer()) return write_integer(result);
    if (result.wide != to_.is_wide()) d_.unsupported();
    if (!is_pair(to_)) return write_float(result, 1);
    const Operand high = d_.temporary(false), low = d_.temporary(false);
    write_float(high, 1);
    write_float(low, 2);
    compute_into(
        d_, result, [](uint32_t a, uint16_t b) { return a << 16 | b; }, high, low);
  }

 private:
  static bool is_pair(Type type) { return type.kind >= Type::Half && type.bits == 32; }

  template <class Visit>
  void with_any_integer(Type type, Visit visit) {
    with_type<int8_t, uint8_t, int16_t, uint16_t, int32_t, uint32_t, int64_t, uint64_t>(d_, type,
                                                                                        visit);
  }

  template <class Visit>
  void with_half(Type type, Visit visit) {
    if (type.kind == Type::Predicate) d_.unsupported();
    type.kind == Type::Half ? visit(Float16{}) : visit(BFloat16{});
  }

  /// Extends the low bits of a register, as `type` says, into a register of either width.
  Operand extend(Operand result, Operand value, Type type) {
    if (value.wide && !(type.is_wide() && result.wide)) {
      value = compute(
          d_, [](uint64_t a) { return static_cast<uint32_t>(a); }, value);
    }
    with_any_integer(type, [&]<class T>(T) {
      if (result.wide) {
        compute_into(
            d_, result, [](T a) { return static_cast<uint64_t>(a); }, value);
      } else if constexpr (sizeof(T) < 8) {
        compute_into(
            d_, result, [](T a) { return static_cast<uint32_t>(a); }, value);
      }
    });
    return result;
  }

  /// As an int64 or a uint64.
  Operand read_integer(Operand into) {
    return extend(into, d_.loose_source(d_.argument(1), from_), from_);
  }

  /// As a float32, or a float64 if wide.
  Operand read_float(size_t index) {
    Operand value = d_.source(d_.argument(index), from_);
    if (flush_ && from_ == type_of<float>()) value = emit_flush(d_, d_.temporary(false), value);
    if (from_.kind != Type::Float) {
      with_half(from_, [&]<class Format>(Format) {
        value = compute(
            d_, [](uint16_t a) { return Format::widen(a); }, value);
      });
    }
    if (!to_whole_) return value;
    return rounded(d_, mode_, [&] {
      return value.wide ? compute(
                              d_, [](double a) { return std::nearbyint(a); }, value)
                        : compute(
                              d_, [](float a) { return std::nearbyint(a); }, value);
    });
  }

  Operand as_double(Operand value) {
    return value.wide ? value
                      : compute(
                            d_, [](float a) { return double{a}; }, value);
  }

  Operand saturate_integer(Operand value) {
    const uint64_t most = UINT64_MAX >> (64 - to_.bits + (to_.kind == Type::Signed));
    const uint64_t least = to_.kind == Type::Signed ? ~most : 0;
    if (from_.kind != Type::Signed) {
      const auto cap = [](uint64_t a, uint64_t high) { return std::min(a, high); };
      return compute(d_, cap, value, d_.constant(most, true));
    }
    const auto clamp = [](int64_t a, int64_t low, int64_t high) {
      return std::clamp(a, low, high);
    };
    return compute(d_, clamp, value, d_.constant(least, true),
                   d_.constant(std::min<uint64_t>(most, INT64_MAX), true));
  }

  void write_integer(Operand result) {
    if (from_.is_integer() && to_.is_wide() && !saturate_) {
      read_integer(result);
      return;
    }
    Operand value{};
    if (from_.is_integer()) {
      const bool only_cut = !saturate_ && to_.bits <= from_.bits;
      value = only_cut ? d_.loose_source(d_.argument(1), from_) : read_integer(d_.temporary(true));
      if (saturate_) value = saturate_integer(value);
    } else {
      if (!to_whole_) d_.unsupported();
      const bool nan_sets_top_bit = from_.is_wide() || to_.is_wide();
      const Operand if_nan =
          d_.constant(uint64_t{nan_sets_top_bit} << (to_.bits - 1), to_.is_wide());
      with_any_integer(to_, [&]<class T>(T) {
        const auto clamp = [](double a, T nan) { return clamp_to(a, nan); };
        value = compute(d_, clamp, as_double(read_float(1)), if_nan);
      });
    }
    extend(result, value, to_);
  }

  /// As a float32 if that is the destination, else as a float64.
  Operand integer_as_float() {
    const Operand value = read_integer(d_.temporary(true));
    const auto emit = [&]<class T>(T) {
      // Some compilers convert an unsigned zero by a subtraction, which rounds down to -0.
      return from_.kind == Type::Signed
                 ? compute(
                       d_, [](int64_t a) { return static_cast<T>(a); }, value)
                 : compute(
                       d_, [](uint64_t a) { return std::fabs(static_cast<T>(a)); }, value);
    };
    return rounded(d_, mode_, [&] { return to_ == type_of<float>() ? emit(0.F) : emit(0.0); });
  }

  void write_float(Operand result, size_t index) {
    Operand value = from_.is_integer() ? integer_as_float() : read_float(index);
    if (saturate_) value = emit_saturate(d_, d_.temporary(value.wide), value);
    if (to_ == type_of<double>()) {
      compute_into(
          d_, result, [](double a) { return a; }, as_double(value));
    } else if (to_ == type_of<float>()) {
      write_single(result, value);
    } else {
      with_half(to_, [&]<class Format>(Format) {
        if (value.wide || mode_ != FE_TONEAREST) {
          const auto round = [](double a) { return round_to<Format>(a); };
          value = rounded(d_, mode_, [&] { return compute(d_, round, as_double(value)); });
        }
        compute_into(
            d_, result, [](float a) { return Format::narrow(a); }, value);
      });
    }
  }

  void write_single(Operand result, Operand value) {
    if (value.wide) {
      const auto narrow = [](double a) { return static_cast<float>(a); };
      value = rounded(d_, mode_, [&] { return compute(d_, narrow, value); });
    }
    compute_into(
        d_, result, [](float a) { return canonical(a); }, value);
    if (flush_) emit_flush(d_, result, result);
  }

  Decoder& d_;
  Type to_, from_;
  int mode_;
  bool to_whole_, flush_, saturate_;
};

void decode_cvt(Decoder& d) {
  if (!d.take("tf32")) return Conversion(d).emit();
  d.needs(80);
  for (const char* modifier : {"rna", "f32"}) d.require(modifier);
  // To nearest, with ties away from zero.
  map(d, [](float a) {
    return (std::bit_cast<uint32_t>(canonical(a)) + (a == a ? 0x1000 : 0)) & ~0x1fffU;
  });
}

}  // namespace

Opcodes convert_opcodes() {
  static constexpr Opcode kOpcodes[] = {{"cvt", decode_cvt}};
  return kOpcodes;
}

}  // namespace standin
