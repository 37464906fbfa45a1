#include "ptx/assembler.hpp"

#include <algorithm>

#include "fault.hpp"
#include "isa/isa.hpp"
#include "ptx/order.hpp"

namespace standin {
namespace {

/// An element of a vector load is unused if its register appears nowhere else.
void find_unused_elements(Kernel& kernel) {
  const auto slot = [](Operand operand) { return operand.offset / sizeof(Lanes<uint32_t>); };
  std::vector<unsigned> mentions(kernel.register_bytes / sizeof(Lanes<uint32_t>));
  for (const Step& step : kernel.steps) {
    for (const Operand operand : step.operands) ++mentions[slot(operand)];
  }
  for (const std::vector<Operand>& list : kernel.operand_lists) {
    for (const Operand operand : list) ++mentions[slot(operand)];
  }
  for (Step& step : kernel.steps) {
    for_lanes(step.unused, [&](int element) {
      if (mentions[slot(step.operands[1 + element])] > 1) step.unused &= ~(1 << element);
    });
  }
}

/// A multiprocessor has 65,536 registers, which a thread is given in eights.
uint64_t register_limit(const Function& entry) {
  if (entry.max_registers != 0) return entry.max_registers;
  if (entry.max_threads.empty() || entry.min_blocks == 0) return 0;
  uint64_t threads = entry.min_blocks;
  for (const uint64_t side : entry.max_threads) threads *= side;
  return std::min<uint64_t>(65536 / threads / 8 * 8, 256);
}

}  // namespace

Kernel assemble(const ModuleSyntax& syntax, const Addresses& addresses, const Function& entry) {
  Kernel kernel{.name = entry.name,
                .max_threads = entry.max_threads,
                .required_threads = entry.required_threads,
                .register_limit = register_limit(entry)};
  Assembler(syntax, addresses, kernel).assemble_entry(entry);
  find_unused_elements(kernel);
  rank_steps(kernel);
  return kernel;
}

Assembler::Assembler(const ModuleSyntax& syntax, const Addresses& addresses, Kernel& kernel)
    : syntax_(syntax), kernel_(kernel), layout_(kernel) {
  for (const Variable& variable : syntax.variables) {
    Symbol& symbol = module_scope_[variable.name] = {variable.space, &variable};
    if (variable.space != Space::Shared) symbol.place = addresses.at(variable.name);
  }
}

void Assembler::assemble_entry(const Function& entry) {
  Scope& scope = scopes_.emplace_back();
  for (const Variable& parameter : entry.parameters) {
    scope[parameter.name] = {Space::Param, &parameter, layout_.place_parameter(parameter)};
  }
  assemble_scope(entry.body);
  steps().push_back({.flow = Flow::Exit});
  layout_.finish();
  link();
}

Symbol* Assembler::find(const std::string& name) {
  const size_t first = in_call() ? calls_.back().first_scope : 0;
  for (size_t depth = scopes_.size(); depth-- > first;) {
    if (auto found = scopes_[depth].find(name); found != scopes_[depth].end())
      return &found->second;
  }
  const auto found = module_scope_.find(name);
  return found == module_scope_.end() ? nullptr : &found->second;
}

uint32_t Assembler::new_label() {
  labels_.push_back(0);
  return labels_.size() - 1;
}

uint32_t Assembler::label_named(const Argument& name) {
  const Symbol* symbol = find(name.name);
  if (!symbol || symbol->space != Space::Label) {
    fail(check::invalid_ptx, "no label `%s`", name.name.c_str());
  }
  return *symbol->place;
}

void Assembler::declare(const Variable& variable) {
  Scope& scope = scopes_.back();
  if (variable.space == Space::Local || variable.space == Space::Param) {
    // A call's arguments and results travel through the thread's local memory.
    scope[variable.name] = {Space::Local, &variable, layout_.place_local(variable)};
  } else if (variable.space != Space::Register && variable.space != Space::Shared) {
    fail(check::invalid_ptx, "`%s` must be declared outside functions", variable.name.c_str());
  } else if (variable.numbered == 0) {
    scope[variable.name] = {variable.space, &variable};
  }
  for (uint64_t number = 0; number < variable.numbered; ++number) {
    scope[variable.name + std::to_string(number)] = {variable.space, &variable};
  }
}

void Assembler::assemble_scope(const std::vector<Statement>& body) {
  Scope& scope = scopes_.emplace_back();
  for (const Statement& statement : body) {
    if (statement.kind == Statement::Label) {
      scope[statement.name] = {.space = Space::Label, .place = new_label()};
    } else if (statement.kind == Statement::BranchTargets) {
      scope[statement.name] = {.space = Space::Generic, .branch_targets = &statement};
    }
  }
  for (const Statement& statement : body) {
    switch (statement.kind) {
      case Statement::Instruction: assemble_instruction(statement); break;
      case Statement::Label: labels_[*scope[statement.name].place] = steps().size(); break;
      case Statement::Scope: assemble_scope(statement.body); break;
      case Statement::Declaration:
        for (const Variable& variable : statement.variables) declare(variable);
        break;
      case Statement::BranchTargets: break;
    }
  }
  scopes_.pop_back();
}

void Assembler::assemble_instruction(const Statement& statement) try {
  layout_.release_temporaries();
  Decoder decoder(*this, statement);
  const std::string_view opcode = decoder.opcode();
  if (opcode == "bra") {
    decoder.take("uni");
    decoder.emit(Flow::Branch).target = label_named(decoder.argument(0));
  } else if (opcode == "brx") {
    assemble_switch(decoder);
  } else if (opcode == "call") {
    assemble_call(decoder);
  } else if (opcode == "ret" && in_call()) {
    decoder.emit(Flow::Branch).target = calls_.back().return_label;
  } else if (opcode == "ret" || opcode == "exit") {
    decoder.emit(Flow::Exit);
  } else {
    decode_instruction(decoder);
  }
  decoder.finish();
} catch (Fault& fault) {
  fault.detail += format(", in `%s` at PTX line %u", statement.name.c_str(), statement.line);
  throw;
}

void Assembler::assemble_switch(Decoder& decoder) {
  decoder.require("idx");
  decoder.take("uni");
  const Symbol* list = find(decoder.argument(1).name);
  if (!list || !list->branch_targets) fail(check::invalid_ptx, "no such list of branch targets");
  std::vector<uint32_t> table;
  for (const Argument& name : list->branch_targets->arguments) table.push_back(label_named(name));
  decoder.emit(Flow::Switch, nullptr, {decoder.source<uint32_t>(0)}).target =
      kernel_.branch_tables.size();
  kernel_.branch_tables.push_back(std::move(table));
}

void Assembler::bind(Scope& scope, const std::vector<Variable>& formal,
                     const std::vector<Argument>& actual) {
  if (formal.size() != actual.size()) fail(check::invalid_ptx, "wrong number of arguments");
  for (size_t index = 0; index < formal.size(); ++index) {
    const Symbol* symbol = find(actual[index].name);
    if (!symbol || symbol->space != Space::Local) {
      fail(check::invalid_ptx, "arguments must be .param variables");
    }
    scope[formal[index].name] = *symbol;
  }
}

void Assembler::assemble_call(Decoder& decoder) {
  decoder.take("uni");
  size_t next = 0;
  const auto optional_list = [&] {
    const bool given = next < decoder.arity() && decoder.argument(next).kind == Argument::List;
    return given ? decoder.argument(next++).items : std::vector<Argument>{};
  };
  const std::vector<Argument> results = optional_list();
  const std::string& name = decoder.argument(next++).name;
  const std::vector<Argument> arguments = optional_list();

  const auto found = std::find_if(syntax_.functions.begin(), syntax_.functions.end(),
                                  [&](const Function& each) { return each.name == name; });
  if (found == syntax_.functions.end()) {
    fail(check::invalid_ptx, "`%s` is not a function defined in this module", name.c_str());
  }
  for (const Call& call : calls_) {
    if (call.callee == &*found) fail(check::invalid_ptx, "`%s` is recursive", name.c_str());
  }
  Scope scope;
  bind(scope, found->results, results);
  bind(scope, found->parameters, arguments);

  const uint32_t body = new_label(), after = new_label();
  Step& enter = decoder.emit(Flow::Branch);
  enter.target = body;
  if (enter.guarded) steps().push_back({.flow = Flow::Branch, .target = after});
  labels_[body] = steps().size();
  calls_.push_back({&*found, scopes_.size(), after});
  scopes_.push_back(std::move(scope));
  assemble_scope(found->body);
  scopes_.pop_back();
  calls_.pop_back();
  labels_[after] = steps().size();
}

void Assembler::link() {
  for (Step& step : steps()) {
    if (step.flow == Flow::Branch) step.target = labels_[step.target];
  }
  for (auto& table : kernel_.branch_tables) {
    for (uint32_t& target : table) target = labels_[target];
  }
}

}  // namespace standin
