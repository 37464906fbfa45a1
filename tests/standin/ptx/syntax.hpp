// A PTX module as written, with no name resolved and no instruction understood.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace standin {

enum class Space : uint8_t { Generic, Global, Const, Shared, Local, Param, Register, Label };

/// The state space that `name` (without its dot) stands for.
std::optional<Space> space_named(std::string_view name);

struct Type {
  enum Kind : uint8_t { Bits, Unsigned, Signed, Float, Half, BFloat, Predicate };
  Kind kind;
  int bits;  ///< Of the whole: f16x2 is {Half, 32}.

  static std::optional<Type> named(std::string_view name);
  bool is_integer() const { return kind <= Signed; }
  bool is_wide() const { return bits == 64; }
  unsigned bytes() const { return (bits + 7) / 8; }
  bool operator==(const Type&) const = default;
};

struct Argument {
  enum Kind : uint8_t {
    Name,     ///< `name`, `!name` or `name+value`
    Integer,  ///< `value`
    Single,   ///< `value` holds the bits of a float
    Double,   ///< `value` holds the bits of a double
    Address,  ///< `[name+value]`, or `[name, {items}]` for a tensor map
    List,     ///< `{items}` or `(items)`
    Pair      ///< `item|item`
  };
  Kind kind = Name;
  bool negated = false;
  uint64_t value = 0;
  std::string name;
  std::vector<Argument> items;
};

struct Variable {
  std::string name;
  Space space = Space::Register;
  Type type{};
  uint64_t bytes = 0;  ///< Zero for an array of unknown length.
  uint64_t alignment = 1;
  uint64_t numbered = 0;  ///< `%r<n>` declares n registers.
  std::vector<Argument> initial;
};

struct Statement {
  enum Kind : uint8_t { Instruction, Label, BranchTargets, Declaration, Scope };
  Kind kind = Instruction;
  unsigned line = 0;
  std::string name;  ///< A label, or an opcode with its modifiers.
  std::optional<Argument> guard;
  std::vector<Argument> arguments;
  std::vector<Variable> variables;
  std::vector<Statement> body;
};

struct Function {
  std::string name;
  bool is_kernel = false;
  std::vector<Variable> results, parameters;
  std::vector<uint64_t> max_threads, required_threads;
  uint64_t min_blocks = 0, max_registers = 0;
  std::vector<Statement> body;
};

struct ModuleSyntax {
  int target = 0;                ///< 80 for sm_80.
  bool target_is_exact = false;  ///< sm_90a runs on nothing later.
  std::vector<Variable> variables;
  std::vector<Function> functions;  ///< Definitions only.
};

ModuleSyntax parse_ptx(std::string_view text);

}  // namespace standin
