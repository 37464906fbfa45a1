// A function body under construction.
#pragma once

#include <deque>
#include <initializer_list>
#include <map>
#include <string>
#include <vector>

namespace espalier::detail::codegen {

/// A pair of braces and what stands between them.
struct Scope {
  struct Line {
    std::string text;
    const Scope* nested;
  };

  Scope* parent = nullptr;
  int depth = 0;
  /// The threads that run this scope in step and can share a loop: `row`, or `alone`.
  std::string thread_group;
  std::string header, footer;
  /// Declarations that go just before the header.
  std::vector<std::string> preamble;
  std::vector<Line> lines;
  /// What a lambda's body returns. It is printed after all the lines, because a scope that has been
  /// closed can still gain some, such as one that keeps a value for a later pass.
  std::string result;
  bool closed = false;
};

/// A name or a short expression, and the outermost scope in which it means something.
struct Var {
  std::string text;
  Scope* scope = nullptr;

  explicit operator bool() const { return !text.empty(); }
  friend const std::string& to_string(const Var& var) { return var.text; }
};

/// Hoists each statement to the outermost scope that has all its operands, and merges equal
/// expressions. A scope takes its place in its parent when it closes, so whatever was hoisted out
/// of it comes first.
class Code {
 public:
  explicit Code(std::string thread_group);

  Scope& root() { return scopes_.front(); }
  /// An unused name that hides no type.
  std::string name(char letter);

  /// The innermost scope of `uses`.
  Scope& scope_of(std::initializer_list<Var> uses);
  /// An expression that is cheap enough to repeat.
  Var phrase(std::string text, std::initializer_list<Var> uses);
  /// Declares a constant, unless its scope has one with this very expression.
  Var let(char letter, const std::string& expression, std::initializer_list<Var> uses);

  Scope& open(Scope& parent, std::string header, std::string footer, std::string thread_group);
  static void close(Scope& scope);
  /// Closes the body of a lambda. This is the only way to write a `return` statement.
  static void close(Scope& scope, std::string result);
  static void say(Scope& scope, std::string line) { scope.lines.push_back({std::move(line), {}}); }

  std::string text(int indent) const;

 private:
  std::deque<Scope> scopes_;
  /// The scope is part of the key, because an open scope need not enclose a later use.
  std::map<std::pair<const Scope*, std::string>, Var> constants_;
  std::map<char, int> used_;
};

}  // namespace espalier::detail::codegen
