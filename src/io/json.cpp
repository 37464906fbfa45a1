#include "io/json.hpp"

#include <cmath>
#include <sstream>

#include "core/text.hpp"
#include "io/file.hpp"

namespace espalier::detail {
namespace {

constexpr int kMaxJsonNesting = 64;
/// A tensor's entry has about ten values. A value can take 3 bytes of text but 100 in the tree.
constexpr int kMaxJsonValues = 5'000'000;

/// Clears the tree from the leaves up: destroying an empty array or object does not allocate.
void empty_out(Json& tree) {
  if (!tree.is_structured()) return;
  for (Json& part : tree) empty_out(part);
  tree.clear();
}

constexpr std::pair<std::string_view, double> kNonFiniteWords[]{
    {"NaN", NAN}, {"Infinity", HUGE_VAL}, {"-Infinity", -HUGE_VAL}};
/// The parser rejects those words, so each is passed through it as a string with this prefix.
constexpr std::string_view kEscapedZero = "\\u0000";

std::string with_non_finite_quoted(std::string_view text) {
  std::string quoted;
  bool in_string = false;
  while (!text.empty()) {
    const auto* word = std::ranges::find_if(
        kNonFiniteWords, [&](const auto& each) { return text.starts_with(each.first); });
    if (!in_string && word != std::end(kNonFiniteWords)) {
      text.remove_prefix(word->first.size());
      const std::size_t next = text.find_first_not_of(" \t\r\n");
      const bool is_key = next != std::string_view::npos && text[next] == ':';
      quoted += is_key ? std::string(word->first) : str('"', kEscapedZero, word->first, '"');
      continue;
    }
    if (text[0] == '"') in_string = !in_string;
    const std::string_view character = text.substr(0, text[0] == '\\' ? 2 : 1);
    quoted += character;
    text.remove_prefix(character.size());
  }
  return quoted;
}

void unquote_non_finite(Json& tree) {
  if (tree.is_structured()) {
    for (Json& part : tree) unquote_non_finite(part);
  }
  for (const auto& [word, value] : kNonFiniteWords) {
    if (tree.is_string() && tree.get_ref<const std::string&>() == str('\0', word)) tree = value;
  }
}

}  // namespace

void check_json_limits(const std::string& subject, std::string_view text) {
  const auto refuse = [&](const auto&... parts) { throw Error(str(subject, ' ', parts...)); };
  if (text.size() > kMaxJsonBytes) {
    refuse("has ", text.size(), " bytes; the limit is ", kMaxJsonBytes);
  }
  int depth = 0, values = 0;
  bool in_string = false;
  for (std::size_t i = 0; i < text.size(); ++i) {
    const char c = text[i];
    // The parser would take a zero byte for the end of the text, and ignore the rest.
    if (c == '\0') refuse("is not JSON: it has a zero byte at offset ", i);
    if (c == '\\') ++i;
    if (c == '"') in_string = !in_string;
    if (in_string) continue;
    const bool opens = c == '[' || c == '{';
    depth += opens - (c == ']' || c == '}');
    values += opens || c == ',';
    if (depth > kMaxJsonNesting) refuse("is nested more than ", kMaxJsonNesting, " deep");
    if (values > kMaxJsonValues) refuse("has more than ", kMaxJsonValues, " values");
  }
}

std::shared_ptr<Json> parse_json(const std::string& subject, std::string_view text) try {
  check_json_limits(subject, text);
  std::shared_ptr<Json> tree(new Json, [](Json* root) {
    empty_out(*root);
    delete root;
  });
  // Unlike `Json::parse`, `>>` builds the tree in place, so our deleter frees a partial one too.
  std::istringstream stream{std::string(text)};
  stream >> *tree;
  if (!(stream >> std::ws).eof()) throw Error(str(subject, " is not JSON: more follows its end"));
  return tree;
} catch (const Json::exception& error) {
  throw Error(str(subject, " is not JSON: ", abridged(error.what())));
}

std::shared_ptr<Json> parse_python_json(const std::string& subject, std::string_view text) {
  // If the text already has the prefix, one of its own strings could be mistaken for a quoted word.
  if (text.find(kEscapedZero) != std::string_view::npos) return parse_json(subject, text);
  std::shared_ptr<Json> tree = parse_json(subject, with_non_finite_quoted(text));
  unquote_non_finite(*tree);
  return tree;
}

}  // namespace espalier::detail
