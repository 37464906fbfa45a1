// Sums that take or give the carry flag, from which libdevice builds its long integers.
#include "isa/isa.hpp"
#include "isa/lanewise.hpp"

namespace standin {
namespace {

/// For a subtraction the flag is the borrow.
template <class T>
void emit_sum(Decoder& d, Operand left, Operand right, bool subtract) {
  const Operand in = d.opcode().ends_with('c') ? d.carry_flag() : d.constant(0);
  const Operand minus = d.constant(subtract);
  const auto carry = [](T a, T b, bool c, bool negate) {
    return negate ? a < b || (c && a == b) : T(a + b) < a || (c && T(a + b + 1) == 0);
  };
  const auto sum = [](T a, T b, bool c, bool negate) -> T {
    return negate ? a - b - c : a + b + c;
  };
  // The result may overwrite an operand, so the carry is worked out first.
  const Operand out = compute(d, carry, left, right, in, minus);
  compute_into(d, d.destination<T>(), sum, left, right, in, minus);
  const auto copy = [](bool c) { return c; };
  if (d.take("cc")) compute_into(d, d.carry_flag(), copy, out);
}

void decode_sum(Decoder& d) {
  const Type type = d.take_type();
  if (!type.is_integer() || type.bits < 32) d.unsupported();
  with_slot(type, [&]<class T>(T) {
    emit_sum<T>(d, d.source<T>(1), d.source<T>(2), d.opcode().starts_with("sub"));
  });
}

void decode_mad(Decoder& d) {
  d.require("u32");
  const bool low = d.take("lo");
  if (!low) d.require("hi");
  const Operand shift = d.constant(low ? 0 : 32);
  const auto half = [](uint32_t a, uint32_t b, uint32_t by) {
    return static_cast<uint32_t>(uint64_t{a} * b >> by);
  };
  const Operand product = compute(d, half, d.source<uint32_t>(1), d.source<uint32_t>(2), shift);
  emit_sum<uint32_t>(d, product, d.source<uint32_t>(3), false);
}

}  // namespace

Opcodes carry_opcodes() {
  static constexpr Opcode kOpcodes[] = {{"add", decode_sum}, {"addc", decode_sum},
                                        {"sub", decode_sum}, {"subc", decode_sum},
                                        {"mad", decode_mad}, {"madc", decode_mad}};
  return kOpcodes;
}

}  // namespace standin
