#include "espalier/ops/custom.hpp"

#include <algorithm>
#include <cctype>
#include <tuple>

#include "autograd/tape/partials.hpp"
#include "core/memo.hpp"
#include "core/text.hpp"

namespace espalier::detail {
namespace {

/// The assumed cost of a custom op, high enough that it is not recomputed for each convolution tap.
constexpr int kCost = 24;

/// The body, and then the partial derivatives.
using Codes = std::array<std::string, 4>;

struct Definition {
  std::string name;
  Codes code;
  ScalarOp op;

  Definition(std::string_view its_name, int arity, Codes its_code)
      : name(its_name),
        code(std::move(its_code)),
        op(name, arity, Typing::floating, kCost, code[0], code[1], code[2], code[3]) {
    op.is_custom = true;
    op.id = next_custom_id();
  }
};

bool is_word(unsigned char letter) { return std::isalnum(letter) != 0 || letter == '_'; }

/// Whether `body` has the keyword `return` outside comments.
bool has_return(std::string_view body) {
  while (!body.empty()) {
    std::size_t token = 0;
    if (body.starts_with("//")) {
      token = body.find('\n');
    } else if (body.starts_with("/*")) {
      token = body.find("*/", 2);
      if (token != std::string_view::npos) token += 2;
    } else {
      token = std::max<std::size_t>(std::ranges::find_if_not(body, is_word) - body.begin(), 1);
    }
    if (body.substr(0, token) == "return") return true;
    body.remove_prefix(std::min(token, body.size()));
  }
  return false;
}

/// Wraps the user's code in a scalar lambda that runs on each vector lane, so that the code means
/// what it would in an ordinary C++ function.
std::string lanewise(int arity, std::string_view body) {
  constexpr std::array kParameters{"float x", "float x, float y", "float x, float y, float z"};
  constexpr std::array kOperands{"x", "x, y", "x, y, z"};
  // Running off a function's end is undefined, so a path with no `return` gives NaN.
  const std::string statements =
      has_return(body) ? str(body, "\n; return (x - x) / (x - x);") : str("return ", body, "\n;");
  return str("each_lane([](", kParameters[arity - 1], ") ES_INLINE -> float {\n", statements, "}, ",
             kOperands[arity - 1], ")");
}

}  // namespace

const ScalarOp& custom_op(std::string_view name, int arity, std::string_view body,
                          const std::string_view* partials) {
  if (name.empty() || !std::ranges::all_of(name, is_word)) {
    fail("CustomOp", "the name '", name, "' must be letters, digits and underscores");
  }
  if (body.find_first_not_of(" \t\r\n") == std::string_view::npos)
    fail("CustomOp", "the body of ", name, " is empty");
  Codes code{lanewise(arity, body)};
  for (int i = 0; i < arity; ++i) {
    if (!partials[i].empty()) code[i + 1] = lanewise(arity, partials[i]);
  }
  using Key = std::tuple<std::string, Codes>;
  const auto& known =
      never_destroyed([] { return new Memo<Key, std::unique_ptr<const Definition>>; });
  return known
      .get(Key(name, code), [&] { return std::make_unique<Definition>(name, arity, code); })
      ->op;
}

}  // namespace espalier::detail
