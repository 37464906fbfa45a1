// Integer arithmetic. Signed overflow wraps: the library is built with -fwrapv.
#include <algorithm>

#include "isa/isa.hpp"
#include "isa/lanewise.hpp"

namespace standin {
namespace {

template <class T>
using Doubled = std::conditional_t<
    std::is_signed_v<T>,
    std::conditional_t<sizeof(T) == 8, __int128, std::conditional_t<sizeof(T) == 4, int64_t, int>>,
    std::conditional_t<sizeof(T) == 8, unsigned __int128,
                       std::conditional_t<sizeof(T) == 4, uint64_t, unsigned>>>;

template <class T>
T high_product(T a, T b) {
  return static_cast<T>(Doubled<T>{a} * b >> 8 * sizeof(T));
}

Type integer_type(Decoder& d) {
  const Type type = d.take_type();
  if (!type.is_integer()) d.unsupported();
  return type;
}

void decode_add(Decoder& d) {
  with_slot(integer_type(d), [&]<class T>(T) { map(d, [](T a, T b) { return a + b; }); });
}

void decode_sub(Decoder& d) {
  with_slot(integer_type(d), [&]<class T>(T) { map(d, [](T a, T b) { return a - b; }); });
}

void decode_neg(Decoder& d) {
  with_slot(integer_type(d), [&]<class T>(T) { map(d, [](T a) { return -a; }); });
}

void decode_abs(Decoder& d) {
  with_type<int16_t, int32_t, int64_t>(
      d, d.take_type(), [&]<class T>(T) { map(d, [](T a) -> T { return a < 0 ? -a : a; }); });
}

/// mul and mad, which differ in one more operand. For mul it is a constant zero.
void decode_product(Decoder& d) {
  const Type type = integer_type(d);
  const auto emit = [&]<class F>(F f) {
    using R = typename Lanewise<F>::Result;
    const Operand addend = d.opcode() == "mad" ? d.source<R>(3) : d.constant(0, sizeof(R) == 8);
    compute_into(d, d.destination<R>(), f, d.source(d.argument(1), type),
                 d.source(d.argument(2), type), addend);
  };
  if (d.take("lo")) {
    with_slot(type, [&]<class T>(T) { emit([](T a, T b, T c) { return a * b + c; }); });
  } else if (d.take("hi")) {
    with_integer(d, type, [&]<class T>(T) {
      emit([](T a, T b, T c) -> T { return high_product(a, b) + c; });
    });
  } else {
    d.require("wide");
    with_type<int16_t, uint16_t, int32_t, uint32_t>(d, type, [&]<class T>(T) {
      emit([](T a, T b, Doubled<T> c) { return Doubled<T>{a} * b + c; });
    });
  }
}

template <class T>
bool is_minus_one(T value) {
  return std::is_signed_v<T> && value == static_cast<T>(-1);
}

// Division by zero gives an unspecified value, and no trap.
void decode_div(Decoder& d) {
  with_integer(d, d.take_type(), [&]<class T>(T) {
    map(d, [](T a, T b) -> T { return b == 0 ? T(kPoison) : is_minus_one(b) ? -a : a / b; });
  });
}

void decode_rem(Decoder& d) {
  with_integer(d, d.take_type(), [&]<class T>(T) {
    map(d, [](T a, T b) -> T { return b == 0 ? T(kPoison) : is_minus_one(b) ? 0 : a % b; });
  });
}

void decode_min(Decoder& d) {
  with_integer(d, d.take_type(),
               [&]<class T>(T) { map(d, [](T a, T b) { return std::min(a, b); }); });
}

void decode_max(Decoder& d) {
  with_integer(d, d.take_type(),
               [&]<class T>(T) { map(d, [](T a, T b) { return std::max(a, b); }); });
}

/// The dot product of two registers' bytes, added to a third.
void decode_dp4a(Decoder& d) {
  const Type left = d.take_type(), right = d.take_type();
  with_type<int32_t, uint32_t>(d, left, [&]<class A>(A) {
    with_type<int32_t, uint32_t>(d, right, [&]<class B>(B) {
      map(d, [](A a, B b, uint32_t sum) {
        for (int up = 0; up < 32; up += 8) sum += uint32_t(a << up >> 24) * uint32_t(b << up >> 24);
        return sum;
      });
    });
  });
}

}  // namespace

Opcodes integer_opcodes() {
  static constexpr Opcode kOpcodes[] = {
      {"add", decode_add},     {"sub", decode_sub},     {"neg", decode_neg},  {"abs", decode_abs},
      {"mul", decode_product}, {"mad", decode_product}, {"div", decode_div},  {"rem", decode_rem},
      {"min", decode_min},     {"max", decode_max},     {"dp4a", decode_dp4a}};
  return kOpcodes;
}

}  // namespace standin
