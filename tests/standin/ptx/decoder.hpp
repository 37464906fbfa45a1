// One PTX instruction on its way to becoming steps. Whatever decodes it takes the modifiers that it
// understands; one that is left over is an error, so that none is ever silently ignored.
#pragma once

#include <initializer_list>
#include <span>
#include <type_traits>

#include "machine/kernel.hpp"

namespace standin {

class Assembler;
struct Symbol;

template <class T>
constexpr Type type_of() {
  if (std::is_same_v<T, bool>) return {Type::Predicate, 1};
  if (std::is_floating_point_v<T>) return {Type::Float, 8 * sizeof(T)};
  return {std::is_signed_v<T> ? Type::Signed : Type::Unsigned, 8 * sizeof(T)};
}

/// The bits of a literal as a value of `type`.
uint64_t literal_bits(const Argument& literal, Type type);

struct Address {
  Operand base;
  int64_t displacement;
};

class Decoder {
 public:
  Decoder(Assembler& assembler, const Statement& statement);

  std::string_view opcode() const { return opcode_; }

  bool has(std::string_view modifier) const;
  bool take(std::string_view modifier);
  void require(std::string_view modifier);
  /// The first of `choices` that is present, or an empty string.
  std::string_view take_any(std::initializer_list<std::string_view> choices);
  Type take_type();

  /// Generic if none is named.
  Space take_space();
  /// Refuses the instruction in a module whose target is older than `sm_<version>`.
  void needs(int version) const;
  /// Refuses it unless the target is `sm_<version>a`.
  void needs_exactly(int version) const;
  /// Gives the kernel's blocks their `Pipelines`.
  void uses_pipelines();
  [[noreturn]] void unsupported() const;

  size_t arity() const { return statement_.arguments.size(); }
  const Argument& argument(size_t index) const;
  /// The `count` items of a list; a lone argument is a list of one.
  std::span<const Argument> elements(size_t index, size_t count) const;
  uint64_t literal(size_t index) const;
  bool is_predicate(size_t index) const;

  Operand source(const Argument& argument, Type type);
  Operand destination(const Argument& argument, Type type);
  /// Loads, stores and conversions also take registers that are wider than their type.
  Operand loose_source(const Argument& argument, Type type);
  Operand loose_destination(const Argument& argument, Type type);

  template <class T>
  Operand source(size_t index) {
    return source(argument(index), type_of<T>());
  }
  template <class T>
  Operand destination(size_t index = 0) {
    return destination(argument(index), type_of<T>());
  }

  /// The address in brackets at `index`, for an access of `bytes` to `space`.
  Address address(size_t index, Space space, unsigned bytes);
  /// Whether the .param address at `index` belongs to a call, and so is in local memory.
  bool is_call_parameter(size_t index);

  Operand constant(uint64_t value, bool wide = false);
  Operand temporary(bool wide);
  Operand carry_flag();
  /// Returns its index in `Kernel::operand_lists`.
  uint32_t operand_list(std::vector<Operand> operands);

  /// The step stays valid until the next is emitted.
  Step& emit(Flow flow, Handler run = nullptr, std::initializer_list<Operand> operands = {});
  Step& emit(Handler run, std::initializer_list<Operand> operands = {}) {
    return emit(Flow::Next, run, operands);
  }

  void finish() const;

 private:
  Operand register_of(Symbol& symbol);
  Operand address_of(Symbol& symbol, uint64_t offset, bool wide);

  Assembler& assembler_;
  const Statement& statement_;
  std::string_view opcode_;
  std::vector<std::string_view> modifiers_;
  bool emitted_ = false;
};

}  // namespace standin
