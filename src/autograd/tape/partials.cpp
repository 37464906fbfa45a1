#include "autograd/tape/partials.hpp"

#include <atomic>
#include <cctype>

#include "core/text.hpp"

namespace espalier::detail {
namespace {

struct Partial {
  std::string name, body;
  ScalarOp op;

  Partial(const ScalarOp& of, int operand)
      : name(str(of.name, "_by_", "xyz"[operand])),
        body(str("all<T>(", of.partials[operand], ")")),
        op(name, of.arity, Typing::floating, of.cost, body) {
    op.is_custom = of.is_custom;
    if (op.is_custom) op.id = next_custom_id();
  }
};

}  // namespace

unsigned operands_in(std::string_view code) {
  const auto in_word = [&](std::size_t at) {
    return at < code.size() && (std::isalnum(std::uint8_t(code[at])) != 0 || code[at] == '_');
  };
  unsigned found = 0;
  for (std::size_t at = 0; at < code.size(); ++at) {
    if (code[at] >= 'x' && code[at] <= 'z' && !in_word(at - 1) && !in_word(at + 1)) {
      found |= 1u << (code[at] - 'x');
    }
  }
  return found;
}

u64 next_custom_id() {
  static constinit std::atomic<u64> last{0};
  return ++last;
}

const ScalarOp& partial_of(const ScalarOp& op, int operand) {
  using Key = std::pair<u64, int>;
  const auto& known = never_destroyed([] { return new Memo<Key, std::unique_ptr<const Partial>>; });
  return known.get({op.id, operand}, [&] { return std::make_unique<Partial>(op, operand); })->op;
}

}  // namespace espalier::detail
