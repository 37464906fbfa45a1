#include "io/lines.hpp"

#include <iconv.h>

#include <algorithm>
#include <charconv>

namespace espalier::detail {
namespace {

std::string from_utf16(const InputFile& file, std::string bytes) {
  // Two bytes become at most three.
  std::string text(bytes.size() / 2 * 3, '\0');
  char *from = bytes.data(), *to = text.data();
  std::size_t unread = bytes.size(), room = text.size();
  iconv_t converter = iconv_open("UTF-8", "UTF-16");
  if (converter == iconv_t(-1)) file.refuse("is UTF-16, which iconv lacks here; save it as UTF-8");
  iconv(converter, &from, &unread, &to, &room);
  iconv_close(converter);
  if (unread > 0) file.refuse("is truncated or damaged UTF-16, at byte ", bytes.size() - unread);
  text.resize(text.size() - room);
  return text;
}

template <class T>
std::optional<T> parse_whole(std::string_view text) {
  T value{};
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  if (error != std::errc() || end != text.data() + text.size()) return {};
  return value;
}

}  // namespace

std::string read_text(InputFile& file) {
  std::string bytes = file.read_rest();
  if (bytes.starts_with("\xff\xfe") || bytes.starts_with("\xfe\xff")) {
    return from_utf16(file, std::move(bytes));
  }
  if (bytes.starts_with("\xef\xbb\xbf")) bytes.erase(0, 3);
  return bytes;
}

bool Lines::next() {
  while (!rest_.empty()) {
    if (number_ > 0) rest_.remove_prefix(rest_.starts_with("\r\n") ? 2 : 1);
    ++number_;
    const auto end = std::ranges::find_if(rest_, [](char c) { return c == '\n' || c == '\r'; });
    line_ = {rest_.begin(), end};
    if (line_.size() > longest_) refuse("has ", line_.size(), " bytes; the limit is ", longest_);
    rest_.remove_prefix(line_.size());
    if (!trimmed(line_).empty()) return true;
  }
  return false;
}

std::string_view trimmed(std::string_view text) {
  while (!text.empty() && is_blank(text.front())) text.remove_prefix(1);
  while (!text.empty() && is_blank(text.back())) text.remove_suffix(1);
  return text;
}

std::string lower_case(std::string_view text) {
  std::string lower(text);
  for (char& c : lower) c = c >= 'A' && c <= 'Z' ? static_cast<char>(c - 'A' + 'a') : c;
  return lower;
}

std::string_view take_word(std::string_view& text) {
  const auto first = std::ranges::find_if_not(text, is_blank);
  const auto last = std::find_if(first, text.end(), is_blank);
  text = {last, text.end()};
  return {first, last};
}

std::string excerpt(std::string_view text) {
  constexpr std::size_t kShown = 60;
  return str('\'', abridged(text.substr(0, kShown)), text.size() > kShown ? "...'" : "'");
}

std::optional<double> parse_real(std::string_view text) {
  if (const std::optional<double> plain = parse_whole<double>(text)) return plain;

  constexpr std::string_view kTypesetMinus = "\xe2\x88\x92";
  std::string respelled(text);
  if (text.starts_with('+') && !text.starts_with("+-")) respelled.erase(0, 1);
  if (text.starts_with(kTypesetMinus)) respelled = str('-', text.substr(kTypesetMinus.size()));
  // A comma at either end is a separator.
  if (!text.starts_with(',') && !text.ends_with(',')) std::ranges::replace(respelled, ',', '.');
  return parse_whole<double>(respelled);
}

std::optional<std::int64_t> parse_count(std::string_view text) {
  return text.starts_with('-') ? std::nullopt : parse_whole<std::int64_t>(text);
}

}  // namespace espalier::detail
