#include "ptx/lexer.hpp"

#include <algorithm>
#include <cctype>

#include "fault.hpp"

namespace standin {
namespace {

bool is_word_character(char c) {
  return std::isalnum(static_cast<unsigned char>(c)) || c == '_' || c == '$' || c == '%' ||
         c == '.';
}

/// The length of `text` up to the end of the first `closer` after `from`, or all of it.
size_t length_through(std::string_view text, std::string_view closer, size_t from) {
  const size_t at = text.find(closer, from);
  return at == std::string_view::npos ? text.size() : at + closer.size();
}

}  // namespace

std::string_view Lexer::next() {
  if (token_.empty()) unexpected();
  const std::string_view token = token_;
  advance();
  return token;
}

bool Lexer::accept(std::string_view token) {
  if (token_ != token) return false;
  advance();
  return true;
}

void Lexer::expect(std::string_view token) {
  if (!accept(token)) unexpected();
}

void Lexer::skip_line() {
  rest_.remove_prefix(std::min(rest_.find('\n'), rest_.size()));
  advance();
}

void Lexer::unexpected() const {
  const std::string what = token_.empty() ? "end of text" : "`" + std::string(token_) + "`";
  fail(check::invalid_ptx, "unexpected %s at PTX line %u", what.c_str(), line_);
}

void Lexer::skip_blanks() {
  while (!rest_.empty()) {
    size_t length = 1;
    if (rest_.starts_with("//")) {
      length = length_through(rest_, "\n", 2);
    } else if (rest_.starts_with("/*")) {
      length = length_through(rest_, "*/", 2);
    } else if (!std::isspace(static_cast<unsigned char>(rest_[0]))) {
      return;
    }
    line_ += std::count(rest_.begin(), rest_.begin() + length, '\n');
    rest_.remove_prefix(length);
  }
}

size_t Lexer::word_length() const {
  size_t length = 1;
  while (length < rest_.size()) {
    if (rest_.substr(length, 2) == "::") {
      length += 2;
    } else if (is_word_character(rest_[length]) && (rest_[0] != '.' || rest_[length] != '.')) {
      ++length;
    } else {
      break;
    }
  }
  return length;
}

void Lexer::advance() {
  skip_blanks();
  size_t length = 0;
  if (rest_.starts_with('"')) {
    length = length_through(rest_, "\"", 1);
  } else if (!rest_.empty()) {
    length = is_word_character(rest_[0]) ? word_length() : 1;
  }
  token_ = rest_.substr(0, length);
  rest_.remove_prefix(length);
}

}  // namespace standin
