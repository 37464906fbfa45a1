// Comparison and selection.
#include "isa/isa.hpp"
#include "isa/rounding.hpp"

namespace standin {
namespace {

/// Two values stand in exactly one of these relations, and a comparison is a set of them.
enum Relation : uint32_t { Less = 1, Equal = 2, Greater = 4, Unordered = 8 };

constexpr std::pair<std::string_view, uint32_t> kComparisons[] = {
    {"eq", Equal},
    {"ne", Less | Greater},
    {"lt", Less},
    {"le", Less | Equal},
    {"gt", Greater},
    {"ge", Greater | Equal},
    {"lo", Less},
    {"ls", Less | Equal},
    {"hi", Greater},
    {"hs", Greater | Equal},
    {"equ", Equal | Unordered},
    {"neu", Less | Greater | Unordered},
    {"ltu", Less | Unordered},
    {"leu", Less | Equal | Unordered},
    {"gtu", Greater | Unordered},
    {"geu", Greater | Equal | Unordered},
    {"num", Less | Equal | Greater},
    {"nan", Unordered}};

uint32_t take_comparison(Decoder& d) {
  for (const auto& [name, relations] : kComparisons) {
    if (d.take(name)) return relations;
  }
  d.unsupported();
}

/// Compares operands 1 and 2.
Operand emit_comparison(Decoder& d, Operand result) {
  const Operand wanted = d.constant(take_comparison(d));
  const auto emit = [&]<class T>(T) {
    Operand left = d.source<T>(1), right = d.source<T>(2);
    if (std::is_same_v<T, float> && d.take("ftz")) {
      left = emit_flush(d, d.temporary(false), left);
      right = emit_flush(d, d.temporary(false), right);
    }
    const auto compare = [](T a, T b, uint32_t relations) {
      const uint32_t ordered = (a < b) * Less | (a == b) * Equal | (a > b) * Greater;
      return ((ordered != 0 ? ordered : uint32_t{Unordered}) & relations) != 0;
    };
    compute_into(d, result, compare, left, right, wanted);
  };
  with_type<int16_t, uint16_t, int32_t, uint32_t, int64_t, uint64_t, float, double>(
      d, d.take_type(), emit);
  return result;
}

/// Joins a comparison's outcome to a predicate by `and`, `or` or `xor`, or just copies it.
Operand emit_join(Decoder& d, std::string_view join, Operand result, Operand outcome,
                  Operand other) {
  const uint32_t table = join == "and"   ? 0b1000
                         : join == "or"  ? 0b1110
                         : join == "xor" ? 0b0110
                                         : 0b1100;
  const auto look_up = [](bool a, bool b, uint32_t rows) { return (rows >> (2 * a + b) & 1) != 0; };
  return compute_into(d, result, look_up, outcome, other, d.constant(table));
}

void decode_setp(Decoder& d) {
  const std::string_view join = d.take_any({"and", "or", "xor"});
  const bool paired = d.argument(0).kind == Argument::Pair;
  if (join.empty() && !paired) {
    emit_comparison(d, d.destination<bool>());
    return;
  }
  const auto results = d.elements(0, paired ? 2 : 1);
  const auto copy = [](bool p) { return p; };
  const auto invert = [](bool p) { return !p; };
  // The first result may overwrite the predicate, which the second still needs.
  const Operand other = join.empty() ? d.constant(0) : compute(d, copy, d.source<bool>(3));
  const Operand outcome = emit_comparison(d, d.temporary(false));
  emit_join(d, join, d.destination(results[0], type_of<bool>()), outcome, other);
  if (paired) {
    emit_join(d, join, d.destination(results[1], type_of<bool>()), compute(d, invert, outcome),
              other);
  }
}

void emit_select(Decoder& d, Operand result, Operand if_true, Operand if_false, Operand predicate) {
  const auto emit = [&]<class T>(T) {
    const auto select = [](T a, T b, bool p) { return p ? a : b; };
    compute_into(d, result, select, if_true, if_false, predicate);
  };
  result.wide ? emit(uint64_t{}) : emit(uint32_t{});
}

void decode_set(Decoder& d) {
  const Type type = d.take_type();
  if (type.bits != 32 || type.kind > Type::Float) d.unsupported();
  const std::string_view join = d.take_any({"and", "or", "xor"});
  const Operand outcome = emit_comparison(d, d.temporary(false));
  if (!join.empty()) emit_join(d, join, outcome, outcome, d.source<bool>(3));
  const Operand truth = d.constant(type.kind == Type::Float ? to_slot(1.F) : UINT32_MAX);
  emit_select(d, d.destination<uint32_t>(), truth, d.constant(0), outcome);
}

void decode_selp(Decoder& d) {
  const Type type = d.take_type();
  emit_select(d, d.destination(d.argument(0), type), d.source(d.argument(1), type),
              d.source(d.argument(2), type), d.source<bool>(3));
}

void decode_testp(Decoder& d) {
  with_type<float, double>(d, d.take_type(), [&]<class T>(T) {
    if (d.take("finite")) return map(d, [](T a) { return std::isfinite(a); });
    if (d.take("infinite")) return map(d, [](T a) { return std::isinf(a); });
    if (d.take("number")) return map(d, [](T a) { return !std::isnan(a); });
    d.require("notanumber");
    map(d, [](T a) { return std::isnan(a); });
  });
}

}  // namespace

Opcodes compare_opcodes() {
  static constexpr Opcode kOpcodes[] = {
      {"setp", decode_setp}, {"set", decode_set}, {"selp", decode_selp}, {"testp", decode_testp}};
  return kOpcodes;
}

}  // namespace standin
