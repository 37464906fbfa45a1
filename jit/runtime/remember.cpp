#include "runtime/remember.hpp"

#include <unordered_map>

#include "runtime/copies.hpp"
#include "runtime/versions.hpp"

namespace espalier::detail::runtime {
namespace {

/// The buffer may also be a result's. If that is exported for writing, its version keeps a copy.
class RememberedBuffer final : public ir::Remembered {
 public:
  RememberedBuffer(BufferPtr buffer, const ir::Node& node)
      : buffer_(std::move(buffer)),
        version_(*buffer_, node.dtype),
        size_(node.size),
        dtype_(node.dtype) {}

  Value recall() const override { return ir::input(version_.contents(buffer_), dtype_, size_); }

 private:
  BufferPtr buffer_;
  SavedVersion version_;
  i64 size_;
  DType dtype_;
};

/// The held steps that have an owner besides the program's own nodes.
std::vector<bool> owned_elsewhere(const ir::Program& program) {
  // Each of the program's references stands for a node's, so together they count twice.
  std::unordered_map<const ir::Node*, long> others;
  for (const Value& operand : program.references) {
    if (operand->holding() == ir::Holding::fresh) continue;
    others.try_emplace(operand.get(), operand.use_count()).first->second -= 2;
  }
  std::vector<bool> owned(program.steps.size());
  for (const auto& [node, step] : program.held) {
    const auto found = others.find(node);
    if (found == others.end() || found->second > 0) owned[step] = true;
  }
  return owned;
}

}  // namespace

std::vector<bool> worth_remembering(const ir::Program& program, std::vector<bool> stored) {
  const int count = int(program.steps.size());
  std::vector<bool> may_change(count), can_remember(count);
  for (int step = 0; step < count; ++step) {
    const ir::Input* given = program.node(step).as<ir::Input>();
    may_change[step] = given != nullptr && given->buffer && given->buffer->may_change();
    for (const int operand : program.steps[step].operands) {
      if (operand >= 0 && may_change[operand]) may_change[step] = true;
    }
  }
  for (const auto& [node, step] : program.held) {
    if (node->holding() == ir::Holding::held && !may_change[step]) can_remember[step] = true;
  }
  std::vector<bool> reached = owned_elsewhere(program);
  for (int step = count - 1; step >= 0; --step) {
    stored[step] = stored[step] && reached[step] && can_remember[step];
    if (!reached[step] || (stored[step] && !program.node(step).tracked)) continue;
    for (const int operand : program.steps[step].operands) {
      if (operand >= 0) reached[operand] = true;
    }
  }
  return stored;
}

void remember(const ir::Program& program, std::span<const BufferPtr> buffers) {
  for (const auto& [node, step] : program.held) {
    if (!buffers[step] || buffers[step]->may_change()) continue;
    // These are freed after the lock is released.
    std::unique_ptr<const ir::Remembered> value =
        std::make_unique<RememberedBuffer>(buffers[step], *node);
    ir::PerOperand<Value> operands;
    const std::lock_guard lock(ir::held_mutex());
    if (node->holding() != ir::Holding::held || node->remembered) continue;
    node->remembered.swap(value);
    if (node->tracked) continue;
    node->operands.swap(operands);
    node->set_holding(ir::Holding::released);
  }
}

bool remembers(const ir::Node& node) {
  if (node.holding() == ir::Holding::fresh) return false;
  const std::shared_lock lock(ir::held_mutex());
  return node.remembered != nullptr;
}

void unshare(BufferPtr& result, const ir::Node& node) {
  if (node.holding() != ir::Holding::released) return;
  if (result.use_count() > 2) result = copy_of(*result, node.dtype);
}

void keep_unchanged(const ir::Program& program) {
  if (program.held.empty()) return;
  const std::lock_guard lock(ir::held_mutex());
  for (const auto& [node, step] : program.held) {
    if (node->holding() == ir::Holding::held) node->set_holding(ir::Holding::constant);
  }
}

}  // namespace espalier::detail::runtime
