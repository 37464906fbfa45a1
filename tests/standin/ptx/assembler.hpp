// Turns a kernel's syntax into steps: resolves names, inlines calls and links branches.
#pragma once

#include <deque>
#include <unordered_map>

#include "ptx/layout.hpp"

namespace standin {

/// The device addresses of a module's global and constant variables.
using Addresses = std::unordered_map<std::string, uint64_t>;

Kernel assemble(const ModuleSyntax& syntax, const Addresses& addresses, const Function& entry);

struct Symbol {
  Space space = Space::Register;
  const Variable* variable = nullptr;
  /// A register's offset, a variable's address or a label's number. Registers and shared variables
  /// get theirs on first use: a kernel does not pay for what it never touches.
  std::optional<uint64_t> place;
  const Statement* branch_targets = nullptr;
};

class Decoder;

class Assembler {
 public:
  Assembler(const ModuleSyntax& syntax, const Addresses& addresses, Kernel& kernel);

  void assemble_entry(const Function& entry);

  Layout& layout() { return layout_; }
  std::vector<Step>& steps() { return kernel_.steps; }
  Kernel& kernel() { return kernel_; }
  int target() const { return syntax_.target; }
  bool target_is_exact() const { return syntax_.target_is_exact; }
  /// Within an inlined function, whose parameters are in local memory.
  bool in_call() const { return !calls_.empty(); }

  /// Null if nothing in scope has this name.
  Symbol* find(const std::string& name);

 private:
  using Scope = std::unordered_map<std::string, Symbol>;

  struct Call {
    const Function* callee;
    size_t first_scope;  ///< The caller's scopes, below this one, are out of sight.
    uint32_t return_label;
  };

  uint32_t new_label();
  uint32_t label_named(const Argument& name);
  void declare(const Variable& variable);
  void assemble_scope(const std::vector<Statement>& body);
  void assemble_instruction(const Statement& statement);
  void assemble_switch(Decoder& decoder);
  void assemble_call(Decoder& decoder);
  void bind(Scope& scope, const std::vector<Variable>& formal, const std::vector<Argument>& actual);
  void link();

  const ModuleSyntax& syntax_;
  Kernel& kernel_;
  Layout layout_;
  Scope module_scope_;
  std::deque<Scope> scopes_;
  std::vector<Call> calls_;
  std::vector<uint32_t> labels_;  ///< The step at which each label stands.
};

}  // namespace standin
