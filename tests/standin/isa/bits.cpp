// Logic, shifts and bit fields.
#include <algorithm>

#include "isa/isa.hpp"
#include "isa/lanewise.hpp"

namespace standin {
namespace {

template <class T>
constexpr uint32_t kWidth = 8 * sizeof(T);

template <class Visit>
void with_bits_or_predicate(Decoder& d, Visit visit) {
  const Type type = d.take_type();
  type.kind == Type::Predicate ? visit(false) : with_slot(type, visit);
}

template <class Visit>
void with_word(Decoder& d, Visit visit) {
  with_type<uint32_t, uint64_t>(d, d.take_type(), visit);
}

void decode_and(Decoder& d) {
  with_bits_or_predicate(d, [&]<class T>(T) { map(d, [](T a, T b) -> T { return a & b; }); });
}

void decode_or(Decoder& d) {
  with_bits_or_predicate(d, [&]<class T>(T) { map(d, [](T a, T b) -> T { return a | b; }); });
}

void decode_xor(Decoder& d) {
  with_bits_or_predicate(d, [&]<class T>(T) { map(d, [](T a, T b) -> T { return a ^ b; }); });
}

void decode_not(Decoder& d) {
  with_bits_or_predicate(d, [&]<class T>(T) { map(d, [](T a) -> T { return a ^ T(-1); }); });
}

void decode_lop3(Decoder& d) {
  d.require("b32");
  map(d, [](uint32_t a, uint32_t b, uint32_t c, uint32_t table) {
    uint32_t result = 0;
    for (int row = 0; row < 8; ++row) {
      result |= (row & 4 ? a : ~a) & (row & 2 ? b : ~b) & (row & 1 ? c : ~c) & -(table >> row & 1);
    }
    return result;
  });
}

// Shifts by the width or more push every bit out, where C++ would be undefined.
template <class T>
T shift_left(T value, uint32_t by) {
  return by < kWidth<T> ? value << by : 0;
}

template <class T>
T shift_right(T value, uint32_t by) {
  if (std::is_signed_v<T>) return value >> std::min(by, kWidth<T> - 1);
  return by < kWidth<T> ? value >> by : 0;
}

void decode_shl(Decoder& d) {
  with_slot(d.take_type(),
            [&]<class T>(T) { map(d, [](T a, uint32_t by) { return shift_left(a, by); }); });
}

void decode_shr(Decoder& d) {
  with_integer(d, d.take_type(),
               [&]<class T>(T) { map(d, [](T a, uint32_t by) { return shift_right(a, by); }); });
}

void decode_shf(Decoder& d) {
  d.require("b32");
  Operand by = d.source<uint32_t>(3);
  if (d.take("wrap")) {
    by = compute(
        d, [](uint32_t n) { return n % 32; }, by);
  } else {
    d.require("clamp");
    by = compute(
        d, [](uint32_t n) { return std::min(n, 32U); }, by);
  }
  if (d.take("l")) {
    by = compute(
        d, [](uint32_t n) { return 32 - n; }, by);
  } else {
    d.require("r");
  }
  const auto funnel = [](uint32_t low, uint32_t high, uint32_t n) {
    return shift_right(low, n) | shift_left(high, 32 - n);
  };
  compute_into(d, d.destination<uint32_t>(), funnel, d.source<uint32_t>(1), d.source<uint32_t>(2),
               by);
}

void decode_bfe(Decoder& d) {
  with_type<int32_t, uint32_t, int64_t, uint64_t>(d, d.take_type(), [&]<class T>(T) {
    map(d, [](T a, uint32_t start, uint32_t length) {
      const uint32_t spare = kWidth<T> - std::min(length & 0xff, kWidth<T>);
      return shift_right(shift_left(shift_right(a, start & 0xff), spare), spare);
    });
  });
}

template <class T>
T field_mask(uint32_t start, uint32_t length) {
  return shift_left<T>(shift_left<T>(1, length) - 1, start);
}

void decode_bfi(Decoder& d) {
  with_word(d, [&]<class T>(T) {
    map(d, [](T field, T base, uint32_t start, uint32_t length) {
      const T mask = field_mask<T>(start & 0xff, length & 0xff);
      return (base & ~mask) | (shift_left(field, start & 0xff) & mask);
    });
  });
}

void decode_bmsk(Decoder& d) {
  d.require("b32");
  if (d.take("wrap")) {
    return map(d, [](uint32_t a, uint32_t b) { return field_mask<uint32_t>(a % 32, b % 32); });
  }
  d.require("clamp");
  map(d, [](uint32_t a, uint32_t b) { return field_mask<uint32_t>(a, b); });
}

void decode_prmt(Decoder& d) {
  d.require("b32");
  map(d, [](uint32_t low, uint32_t high, uint32_t selectors) {
    uint32_t result = 0;
    for (int place = 0; place < 4; ++place) {
      const uint32_t selector = selectors >> 4 * place;
      const uint32_t byte = (selector & 4 ? high : low) >> 8 * (selector & 3) & 0xff;
      result |= (selector & 8 ? (byte >> 7) * 0xff : byte) << 8 * place;
    }
    return result;
  });
}

void decode_popc(Decoder& d) {
  with_word(d, [&]<class T>(T) { map(d, [](T a) { return std::popcount(a); }); });
}

void decode_clz(Decoder& d) {
  with_word(d, [&]<class T>(T) { map(d, [](T a) { return std::countl_zero(a); }); });
}

void decode_bfind(Decoder& d) {
  with_word(d, [&]<class T>(T) {
    if (d.take("shiftamt")) return map(d, [](T a) { return a == 0 ? -1 : std::countl_zero(a); });
    map(d, [](T a) { return static_cast<int>(std::bit_width(a)) - 1; });
  });
}

void decode_brev(Decoder& d) {
  with_word(d, [&]<class T>(T) {
    map(d, [](T a) {
      T mask = ~T{0};
      for (uint32_t by = kWidth<T> / 2; by != 0; by /= 2) {
        mask ^= mask << by;
        a = (a >> by & mask) | (a & mask) << by;
      }
      return a;
    });
  });
}

}  // namespace

Opcodes bit_opcodes() {
  static constexpr Opcode kOpcodes[] = {
      {"and", decode_and},   {"or", decode_or},       {"xor", decode_xor},   {"not", decode_not},
      {"lop3", decode_lop3}, {"shl", decode_shl},     {"shr", decode_shr},   {"shf", decode_shf},
      {"bfe", decode_bfe},   {"bfi", decode_bfi},     {"bmsk", decode_bmsk}, {"prmt", decode_prmt},
      {"popc", decode_popc}, {"bfind", decode_bfind}, {"clz", decode_clz},   {"brev", decode_brev}};
  return kOpcodes;
}

}  // namespace standin
