#include "codegen/code.hpp"

#include <bit>

#include "core/text.hpp"

namespace espalier::detail::codegen {
namespace {

void print(const Scope& scope, int indent, std::string& text) {
  const auto line = [&](const std::string& words) {
    text.append(indent, ' ').append(words).push_back('\n');
  };
  for (const auto& [words, nested] : scope.lines) {
    if (nested == nullptr) {
      line(words);
      continue;
    }
    for (const std::string& declaration : nested->preamble) line(declaration);
    line(nested->header);
    print(*nested, indent + 2, text);
    line(nested->footer);
  }
  if (!scope.result.empty()) line(str("return ", scope.result, ";"));
}

}  // namespace

Code::Code(std::string thread_group) {
  scopes_.push_back({.thread_group = std::move(thread_group)});
}

std::string Code::name(char letter) {
  // A letter and a number of bits may be a type's name, as i8, f16 and i64 are.
  int& next = used_[letter];
  if (next >= 8 && std::has_single_bit(unsigned(next))) ++next;
  return str(letter, next++);
}

Scope& Code::scope_of(std::initializer_list<Var> uses) {
  Scope* innermost = &root();
  for (const Var& use : uses) {
    if (use.scope != nullptr && use.scope->depth > innermost->depth) innermost = use.scope;
  }
  return *innermost;
}

Var Code::phrase(std::string text, std::initializer_list<Var> uses) {
  return {std::move(text), &scope_of(uses)};
}

Var Code::let(char letter, const std::string& expression, std::initializer_list<Var> uses) {
  Var& constant = constants_[{&scope_of(uses), expression}];
  if (!constant) {
    constant = phrase(name(letter), uses);
    say(*constant.scope, str("const auto ", constant, " = ", expression, ";"));
  }
  return constant;
}

Scope& Code::open(Scope& parent, std::string header, std::string footer, std::string thread_group) {
  return scopes_.emplace_back(Scope{&parent, parent.depth + 1, std::move(thread_group),
                                    std::move(header), std::move(footer)});
}

void Code::close(Scope& scope) {
  scope.closed = true;
  scope.parent->lines.push_back({{}, &scope});
}

void Code::close(Scope& scope, std::string result) {
  scope.result = std::move(result);
  close(scope);
}

std::string Code::text(int indent) const {
  std::string result;
  print(scopes_.front(), indent, result);
  return result;
}

}  // namespace espalier::detail::codegen
