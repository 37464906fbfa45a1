#include "ptx/syntax.hpp"

#include <utility>

namespace standin {

std::optional<Space> space_named(std::string_view name) {
  if (name == "global") return Space::Global;
  if (name == "const") return Space::Const;
  if (name == "shared" || name == "shared::cta" || name == "shared::cluster") return Space::Shared;
  if (name == "local") return Space::Local;
  if (name == "param") return Space::Param;
  if (name == "reg") return Space::Register;
  return std::nullopt;
}

std::optional<Type> Type::named(std::string_view name) {
  static constexpr std::pair<std::string_view, Type> types[] = {
      {"b8", {Bits, 8}},       {"b16", {Bits, 16}},     {"b32", {Bits, 32}},
      {"b64", {Bits, 64}},     {"u8", {Unsigned, 8}},   {"u16", {Unsigned, 16}},
      {"u32", {Unsigned, 32}}, {"u64", {Unsigned, 64}}, {"s8", {Signed, 8}},
      {"s16", {Signed, 16}},   {"s32", {Signed, 32}},   {"s64", {Signed, 64}},
      {"f32", {Float, 32}},    {"f64", {Float, 64}},    {"f16", {Half, 16}},
      {"f16x2", {Half, 32}},   {"bf16", {BFloat, 16}},  {"bf16x2", {BFloat, 32}},
      {"pred", {Predicate, 1}}};
  for (const auto& [spelling, type] : types) {
    if (spelling == name) return type;
  }
  return std::nullopt;
}

}  // namespace standin
