// Recursive descent over the PTX that compilers and inline assembly produce.
#include <algorithm>
#include <bit>
#include <cstdlib>

#include "fault.hpp"
#include "ptx/lexer.hpp"
#include "ptx/syntax.hpp"

namespace standin {
namespace {

class Parser : Lexer {
 public:
  using Lexer::Lexer;

  ModuleSyntax parse_module() {
    ModuleSyntax result;
    expect(".version");
    next();
    expect(".target");
    if (!peek().starts_with("sm_")) unexpected();
    result.target = std::atoi(peek().data() + 3);
    result.target_is_exact = next().ends_with('a');
    expect(".address_size");
    expect("64");
    while (!peek().empty()) {
      if (skip_annotation() || accept(".visible") || accept(".weak") || accept(".extern")) continue;
      if (peek() == ".entry" || peek() == ".func") {
        if (auto defined = function()) result.functions.push_back(std::move(*defined));
      } else {
        for (Variable& each : declaration()) result.variables.push_back(std::move(each));
      }
    }
    return result;
  }

 private:
  bool at_number() const { return !peek().empty() && peek()[0] >= '0' && peek()[0] <= '9'; }
  bool at_directive() const { return peek().starts_with('.'); }

  void skip_through(std::string_view closer) {
    while (next() != closer) continue;
  }

  /// Debug information and hints to the optimiser.
  bool skip_annotation() {
    if (peek() == ".loc" || peek() == ".file") {
      skip_line();
    } else if (accept(".pragma")) {
      skip_through(";");
    } else if (accept(".section")) {
      skip_through("}");
    } else {
      return false;
    }
    return true;
  }

  Argument number() {
    const bool negative = accept("-");
    if (!at_number()) unexpected();
    const std::string text(peek());
    const char radix = text.size() > 2 && text[0] == '0' ? static_cast<char>(text[1] | 0x20) : '\0';
    Argument result{Argument::Integer};
    char* end = nullptr;
    if (radix == 'f' || radix == 'd') {
      result.kind = radix == 'f' ? Argument::Single : Argument::Double;
      result.value = std::strtoull(text.c_str() + 2, &end, 16);
    } else if (radix == 'b') {
      result.value = std::strtoull(text.c_str() + 2, &end, 2);
    } else if (text.find('.') != std::string::npos) {
      result.kind = Argument::Double;
      result.value = std::bit_cast<uint64_t>(std::strtod(text.c_str(), &end));
    } else {
      result.value = std::strtoull(text.c_str(), &end, 0);
    }
    if (*end != '\0' && std::string_view(end) != "U") unexpected();
    next();
    if (negative && result.kind == Argument::Integer) {
      result.value = -result.value;
    } else if (negative) {
      result.value ^= uint64_t{1} << (result.kind == Argument::Single ? 31 : 63);
    }
    return result;
  }

  uint64_t integer() { return number().value; }

  std::vector<uint64_t> integers() {
    std::vector<uint64_t> values{integer()};
    while (accept(",")) values.push_back(integer());
    return values;
  }

  Argument scalar() {
    if (at_number() || peek() == "-") return number();
    Argument result{Argument::Name, accept("!")};
    result.name = next();
    if (result.name == "generic" && accept("(")) {
      // The generic address of a global or constant variable is its own.
      result.name = next();
      expect(")");
    }
    while (accept("+") || peek() == "-") result.value += integer();
    return result;
  }

  Argument argument() {
    if (accept("{")) return {.kind = Argument::List, .items = arguments("}")};
    if (accept("(")) return {.kind = Argument::List, .items = arguments(")")};
    if (accept("[")) {
      Argument address = scalar();
      address.kind = Argument::Address;
      if (accept(",")) address.items = argument().items;
      expect("]");
      return address;
    }
    Argument first = scalar();
    if (accept("|")) return {.kind = Argument::Pair, .items = {first, scalar()}};
    return first;
  }

  std::vector<Argument> arguments(std::string_view closer) {
    std::vector<Argument> items;
    while (!accept(closer)) {
      if (!items.empty()) expect(",");
      items.push_back(argument());
    }
    return items;
  }

  /// The part of a declaration before the names.
  Variable variable_kind() {
    const auto space = at_directive() ? space_named(peek().substr(1)) : std::nullopt;
    if (!space) unexpected();
    next();
    Variable result{.space = *space};
    if (accept(".align")) result.alignment = integer();
    const auto type = at_directive() ? Type::named(peek().substr(1)) : std::nullopt;
    if (!type) unexpected();
    next();
    result.type = *type;
    result.bytes = type->bytes();
    result.alignment = std::max(result.alignment, result.bytes);
    if (accept(".ptr")) {
      accept(".global");
      if (accept(".align")) integer();
    }
    return result;
  }

  Variable declarator(Variable result) {
    if (at_directive()) unexpected();
    result.name = next();
    if (accept("<")) {
      result.numbered = integer();
      expect(">");
    }
    while (accept("[")) {
      result.bytes *= peek() == "]" ? 0 : integer();
      expect("]");
    }
    if (accept("=")) result.initial = accept("{") ? arguments("}") : std::vector{scalar()};
    return result;
  }

  std::vector<Variable> declaration() {
    const Variable kind = variable_kind();
    std::vector<Variable> variables{declarator(kind)};
    while (accept(",")) variables.push_back(declarator(kind));
    expect(";");
    return variables;
  }

  std::vector<Variable> parameters() {
    std::vector<Variable> variables;
    if (!accept("(")) return variables;
    while (!accept(")")) {
      if (!variables.empty()) expect(",");
      variables.push_back(declarator(variable_kind()));
    }
    return variables;
  }

  Statement statement() {
    Statement result{.line = line()};
    if (peek() == "{") {
      result.kind = Statement::Scope;
      result.body = scope();
    } else if (at_directive()) {
      result.kind = Statement::Declaration;
      result.variables = declaration();
    } else {
      if (accept("@")) result.guard = scalar();
      result.name = next();
      if (accept(":")) {
        result.kind = accept(".branchtargets") ? Statement::BranchTargets : Statement::Label;
      }
      if (result.kind != Statement::Label) result.arguments = arguments(";");
    }
    return result;
  }

  std::vector<Statement> scope() {
    std::vector<Statement> body;
    expect("{");
    while (!accept("}")) {
      if (!skip_annotation() && !accept(";")) body.push_back(statement());
    }
    return body;
  }

  /// Nothing for a prototype.
  std::optional<Function> function() {
    Function result{.is_kernel = next() == ".entry"};
    result.results = parameters();
    result.name = next();
    result.parameters = parameters();
    while (at_directive()) {
      if (accept(".maxntid")) {
        result.max_threads = integers();
      } else if (accept(".reqntid")) {
        result.required_threads = integers();
      } else if (accept(".minnctapersm")) {
        result.min_blocks = integer();
      } else if (accept(".maxnreg")) {
        result.max_registers = integer();
      } else if (!accept(".noreturn") && !skip_annotation()) {
        unexpected();
      }
    }
    if (accept(";")) return std::nullopt;
    result.body = scope();
    return result;
  }
};

}  // namespace

ModuleSyntax parse_ptx(std::string_view text) { return Parser(text).parse_module(); }

}  // namespace standin
