// Splits PTX into words, strings and single punctuation marks.
#pragma once

#include <string>
#include <string_view>

namespace standin {

/// An opcode with its modifiers is one word, but each directive is its own: `.reg.b32` is two.
class Lexer {
 public:
  explicit Lexer(std::string_view text) : rest_(text) { advance(); }

  /// Empty at the end of the text.
  std::string_view peek() const { return token_; }
  unsigned line() const { return line_; }

  std::string_view next();
  bool accept(std::string_view token);
  void expect(std::string_view token);
  /// Drops the current token's line, for directives that have no semicolon.
  void skip_line();
  [[noreturn]] void unexpected() const;

 private:
  void skip_blanks();
  size_t word_length() const;
  void advance();

  std::string_view rest_, token_;
  unsigned line_ = 1;
};

}  // namespace standin
