// Users' elementwise ops: those of `scalar_op` and those of `CustomOp`.
#include "espalier/ops/custom.hpp"

#include <algorithm>
#include <atomic>
#include <cctype>
#include <tuple>

#include "core/memo.hpp"
#include "core/text.hpp"
#include "espalier/ops/scalar_op.hpp"

namespace espalier::detail {
namespace {

bool is_word(unsigned char letter) { return std::isalnum(letter) != 0 || letter == '_'; }

/// A user's op, with copies of its texts and of its derivatives.
class OwnedOp {
 public:
  OwnedOp(std::string_view name, const ScalarOp& given)
      : name_(name), code_(given.code), user_text_(given.user_text), op_(given) {
    static constinit std::atomic<u64> last_id{0};
    op_.name = name_;
    op_.code = code_;
    op_.user_text = user_text_;
    op_.id = ++last_id;
    op_.is_custom = true;
    for (int i = 0; i < op_.arity; ++i) {
      if (given.derivatives[i] == nullptr) continue;
      derivatives_.push_back(
          std::make_unique<OwnedOp>(str(name, "_by_", kOperandNames[i]), *given.derivatives[i]));
      op_.derivatives[i] = &derivatives_.back()->op();
    }
  }
  OwnedOp(const OwnedOp&) = delete;

  const ScalarOp& op() const { return op_; }

 private:
  std::string name_, code_, user_text_;
  ScalarOp op_;
  std::vector<std::unique_ptr<const OwnedOp>> derivatives_;
};

const ScalarOp& interned(std::string_view api, std::string_view name, const ScalarOp& op) {
  if (name.empty() || !std::ranges::all_of(name, is_word))
    fail(api, "the name '", name, "' must be letters, digits and underscores");
  std::string key = str(name, '\0', op.arity, op.code);
  for (const ScalarOp* derivative : op.derivatives)
    key.append(1, '\0').append(derivative != nullptr ? derivative->code : "");
  const auto& known =
      never_destroyed([] { return new Memo<std::string, std::unique_ptr<const OwnedOp>>; });
  return known.get(key, [&] { return std::make_unique<OwnedOp>(name, op); })->op();
}

/// The identifiers and numbers of some C++ text, outside its comments.
std::vector<std::string_view> words_in(std::string_view text) {
  std::vector<std::string_view> words;
  while (!text.empty()) {
    std::size_t token = 0;
    if (text.starts_with("//")) {
      token = text.find('\n');
    } else if (text.starts_with("/*")) {
      token = text.find("*/", 2);
      if (token != std::string_view::npos) token += 2;
    } else {
      token = std::max<std::size_t>(std::ranges::find_if_not(text, is_word) - text.begin(), 1);
      words.push_back(text.substr(0, token));
    }
    text.remove_prefix(std::min(token, text.size()));
  }
  return words;
}

/// One formula of a `CustomOp`. The user's text goes into a scalar lambda that runs on each vector
/// lane, so that it means what it would in an ordinary C++ function.
class TextOp {
 public:
  TextOp(std::string_view name, int arity, std::string_view text) {
    // It is high enough that the op is not computed again for each tap of a convolution.
    constexpr int kCost = 24;
    constexpr std::array kParameters{"float x", "float x, float y", "float x, float y, float z"};
    constexpr std::array kOperands{"x", "x, y", "x, y, z"};
    const std::vector<std::string_view> words = words_in(text);
    const auto has = [&](std::string_view word) { return std::ranges::count(words, word) > 0; };
    // `#line` makes the compiler report a mistake under the op's name. Running off a function's end
    // is undefined, so a path with no `return` gives NaN.
    code_ =
        str("return each_lane([](", kParameters[arity - 1], ") ES_INLINE -> float {",
            has("return") ? "" : " return", "\n#line 1 \"CustomOp ", name, "\"\n", text,
            "\n; return (x - x) / (x - x); }, ", kOperands[arity - 1], ");\n#line 1 \"kernel\"\n");
    op = {.arity = arity, .code = code_, .cost = kCost, .user_text = text};
    for (int i = 0; i < arity; ++i) op.reads |= unsigned(has(kOperandNames.substr(i, 1))) << i;
  }
  TextOp(const TextOp&) = delete;

  ScalarOp op;

 private:
  std::string code_;
};

}  // namespace

const ScalarOp& user_op(std::string_view name, const ScalarOp& op) {
  return interned("scalar_op", name, op);
}

const ScalarOp& custom_op(std::string_view name, int arity, std::string_view body,
                          const std::string_view* partials) {
  if (body.find_first_not_of(" \t\r\n") == std::string_view::npos)
    fail("CustomOp", "the body of ", name, " is empty");
  TextOp formula(name, arity, body);
  std::array<std::optional<TextOp>, 3> derivatives;
  for (int i = 0; i < arity; ++i) {
    if (partials[i].empty()) continue;
    formula.op.derivatives[i] =
        &derivatives[i].emplace(str(name, "_by_", kOperandNames[i]), arity, partials[i]).op;
  }
  return interned("CustomOp", name, formula.op);
}

}  // namespace espalier::detail
