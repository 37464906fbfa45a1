#include "ir/held.hpp"

#include "ir/node.hpp"

namespace espalier::detail::ir {

void hold(const Node& root) {
  const auto is_fresh = [](const Node* node) {
    return node != nullptr && node->as<Input>() == nullptr && node->holding() == Holding::fresh;
  };
  if (!is_fresh(&root)) return;
  boost::container::small_vector<const Node*, 32> pending{&root};
  while (!pending.empty()) {
    const Node& node = *pending.back();
    pending.pop_back();
    if (!is_fresh(&node)) continue;
    for (const Value& operand : node.operands) {
      if (is_fresh(operand.get())) pending.push_back(operand.get());
    }
    const bool is_mark = node.as<Map>() != nullptr && node.as<Map>()->op->is_mark;
    node.set_holding(is_mark ? Holding::constant : Holding::held);
  }
}

Value operand_of(const Node& node, int index) {
  if (node.holding() == Holding::fresh) return node.operands[index];
  const std::shared_lock lock(held_mutex());
  return node.holding() == Holding::released ? nullptr : node.operands[index];
}

}  // namespace espalier::detail::ir
