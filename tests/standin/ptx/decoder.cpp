#include "ptx/decoder.hpp"

#include <algorithm>

#include "fault.hpp"
#include "isa/lanewise.hpp"
#include "ptx/assembler.hpp"

namespace standin {
namespace {

Operand of_width(Operand operand, const Argument& argument, Type type) {
  if (operand.wide != type.is_wide()) {
    fail(check::invalid_ptx, "`%s` has the wrong width", argument.name.c_str());
  }
  return operand;
}

}  // namespace

uint64_t literal_bits(const Argument& literal, Type type) {
  if (literal.kind == Argument::Double && type == type_of<float>()) {
    return std::bit_cast<uint32_t>(static_cast<float>(std::bit_cast<double>(literal.value)));
  }
  if (literal.kind == Argument::Single && type == type_of<double>()) {
    return std::bit_cast<uint64_t>(double{std::bit_cast<float>(uint32_t(literal.value))});
  }
  return literal.value;
}

Decoder::Decoder(Assembler& assembler, const Statement& statement)
    : assembler_(assembler), statement_(statement) {
  const std::string_view name = statement.name;
  size_t dot = name.find('.');
  opcode_ = name.substr(0, dot);
  while (dot != std::string_view::npos) {
    const size_t start = dot + 1;
    dot = name.find('.', start);
    modifiers_.push_back(name.substr(start, dot - start));
  }
}

bool Decoder::has(std::string_view modifier) const {
  return std::find(modifiers_.begin(), modifiers_.end(), modifier) != modifiers_.end();
}

bool Decoder::take(std::string_view modifier) {
  const auto found = std::find(modifiers_.begin(), modifiers_.end(), modifier);
  if (found == modifiers_.end()) return false;
  modifiers_.erase(found);
  return true;
}

void Decoder::require(std::string_view modifier) {
  if (!take(modifier)) unsupported();
}

std::string_view Decoder::take_any(std::initializer_list<std::string_view> choices) {
  for (std::string_view choice : choices) {
    if (take(choice)) return choice;
  }
  return {};
}

Type Decoder::take_type() {
  for (std::string_view modifier : modifiers_) {
    if (const auto type = Type::named(modifier); type && take(modifier)) return *type;
  }
  unsupported();
}

Space Decoder::take_space() {
  for (std::string_view modifier : modifiers_) {
    if (const auto space = space_named(modifier); space && take(modifier)) return *space;
  }
  return Space::Generic;
}

void Decoder::needs(int version) const {
  if (assembler_.target() < version) {
    fail(check::invalid_ptx, "needs sm_%d, but the target is sm_%d", version, assembler_.target());
  }
}

void Decoder::needs_exactly(int version) const {
  if (assembler_.target() != version || !assembler_.target_is_exact())
    fail(check::invalid_ptx, "needs the target sm_%da", version);
}

void Decoder::uses_pipelines() { assembler_.kernel().uses_pipelines = true; }

uint32_t Decoder::operand_list(std::vector<Operand> operands) {
  auto& lists = assembler_.kernel().operand_lists;
  lists.push_back(std::move(operands));
  return lists.size() - 1;
}

void Decoder::unsupported() const { fail(check::invalid_ptx, "unknown instruction"); }

void Decoder::finish() const {
  if (modifiers_.empty()) return;
  fail(check::invalid_ptx, "unknown modifier .%s", std::string(modifiers_.front()).c_str());
}

const Argument& Decoder::argument(size_t index) const {
  if (index >= arity()) fail(check::invalid_ptx, "too few operands");
  return statement_.arguments[index];
}

std::span<const Argument> Decoder::elements(size_t index, size_t count) const {
  const Argument& whole = argument(index);
  const bool has_items = whole.kind == Argument::List || whole.kind == Argument::Pair;
  const auto items = has_items ? std::span(whole.items) : std::span(&whole, 1);
  if (items.size() != count) fail(check::invalid_ptx, "expected a list of %zu operands", count);
  return items;
}

uint64_t Decoder::literal(size_t index) const {
  if (argument(index).kind != Argument::Integer) fail(check::invalid_ptx, "expected a literal");
  return argument(index).value;
}

bool Decoder::is_predicate(size_t index) const {
  const Symbol* symbol = assembler_.find(argument(index).name);
  return symbol && symbol->variable && symbol->variable->type.kind == Type::Predicate;
}

Operand Decoder::register_of(Symbol& symbol) {
  const bool wide = symbol.variable->type.is_wide();
  if (!symbol.place) symbol.place = uint64_t{assembler_.layout().new_register(wide).offset};
  return {static_cast<uint32_t>(*symbol.place), wide};
}

Operand Decoder::address_of(Symbol& symbol, uint64_t offset, bool wide) {
  Layout& layout = assembler_.layout();
  if (symbol.space == Space::Shared) {
    if (symbol.variable->bytes == 0) return layout.dynamic_shared_address(offset, wide);
    if (!symbol.place) symbol.place = layout.place_shared(*symbol.variable);
  }
  return constant(*symbol.place + offset, wide);
}

Operand Decoder::loose_source(const Argument& argument, Type type) {
  if (argument.kind > Argument::Double) fail(check::invalid_ptx, "expected a scalar operand");
  if (argument.kind != Argument::Name)
    return constant(literal_bits(argument, type), type.is_wide());
  Symbol* symbol = assembler_.find(argument.name);
  if (!symbol || !symbol->variable) {
    if (const auto special = assembler_.layout().special_register(argument.name)) return *special;
    fail(check::invalid_ptx, "unknown name `%s`", argument.name.c_str());
  }
  if (symbol->space != Space::Register) return address_of(*symbol, argument.value, type.is_wide());
  const Operand place = register_of(*symbol);
  if (type.is_wide()) of_width(place, argument, type);
  const auto invert = [](bool p) { return !p; };
  return argument.negated ? compute(*this, invert, place) : place;
}

Operand Decoder::loose_destination(const Argument& argument, Type type) {
  if (argument.name == "_") return temporary(type.is_wide());
  Symbol* symbol = assembler_.find(argument.name);
  if (!symbol || symbol->space != Space::Register) {
    fail(check::invalid_ptx, "`%s` is not a register", argument.name.c_str());
  }
  const Operand place = register_of(*symbol);
  return type.is_wide() ? of_width(place, argument, type) : place;
}

Operand Decoder::source(const Argument& argument, Type type) {
  return of_width(loose_source(argument, type), argument, type);
}

Operand Decoder::destination(const Argument& argument, Type type) {
  return of_width(loose_destination(argument, type), argument, type);
}

Address Decoder::address(size_t index, Space space, unsigned bytes) {
  const Argument& address = argument(index);
  if (address.kind != Argument::Address) fail(check::invalid_ptx, "expected an address");
  if (space == Space::Shared || space == Space::Generic) {
    assembler_.layout().note_shared_access(bytes);
  }
  const auto displacement = static_cast<int64_t>(address.value);
  if (address.name.empty()) return {constant(0, true), displacement};
  Symbol* symbol = assembler_.find(address.name);
  if (!symbol || !symbol->variable) {
    fail(check::invalid_ptx, "unknown name `%s`", address.name.c_str());
  }
  const bool in_register = symbol->space == Space::Register;
  return {in_register ? register_of(*symbol) : address_of(*symbol, 0, true), displacement};
}

bool Decoder::is_call_parameter(size_t index) {
  const Symbol* symbol = assembler_.find(argument(index).name);
  return assembler_.in_call() || (symbol && symbol->space == Space::Local);
}

Operand Decoder::constant(uint64_t value, bool wide) {
  return assembler_.layout().constant(value, wide);
}

Operand Decoder::temporary(bool wide) { return assembler_.layout().temporary(wide); }

Operand Decoder::carry_flag() { return assembler_.layout().carry_flag(); }

Step& Decoder::emit(Flow flow, Handler run, std::initializer_list<Operand> operands) {
  Step step{.run = run, .flow = flow, .counted = !emitted_, .line = statement_.line};
  emitted_ = true;
  std::copy(operands.begin(), operands.end(), step.operands.begin());
  if (statement_.guard) {
    step.guarded = true;
    step.guard_negated = statement_.guard->negated;
    step.guard = destination(*statement_.guard, type_of<bool>());
  }
  return assembler_.steps().emplace_back(step);
}

}  // namespace standin
