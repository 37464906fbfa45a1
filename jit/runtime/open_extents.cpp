#include "runtime/open_extents.hpp"

#include <unordered_map>

#include "codegen/fusion.hpp"

namespace espalier::detail::runtime {
namespace {

/// A program, with its large extents taken out. Two forms that had the same hash would only open
/// more extents than they need to.
class ProgramForm {
 public:
  explicit ProgramForm(const ir::Program& program) {
    for (const ir::Step& step : program.steps) {
      hash = mix(hash, step.node->payload.index(), u64(step.node->dtype));
      for (const int operand : step.operands) hash = mix(hash, operand);
      std::visit([&](const auto& node) { add(node); }, step.node->payload);
    }
    for (const ir::Output& output : program.outputs) {
      if (program.outputs.size() > 1) add_extent(output.width);
    }
  }

  u64 hash = 0;
  std::vector<i64> extents;

 private:
  void add_extent(i64 extent) {
    const bool large = std::abs(extent) > codegen::kLargestFixedExtent;
    if (large) extents.push_back(std::abs(extent));
    hash = mix(hash, large ? ~u64{0} : u64(extent));
  }

  void add(const ir::Input& node) {
    if (node.buffer) hash = mix(hash, node.buffer->fixed_size.load(std::memory_order_relaxed));
  }
  void add(const ir::Map& node) { hash = mix(hash, node.op->id); }
  void add(const ir::Gather& node) {
    if (!node.uniform) node.each_extent([&](i64 extent) { add_extent(extent); });
  }
  void add(const ir::Reduce& node) { add_extent(node.source_width); }
  void add(const ir::GatherGemm& node) {
    if (!node.dense()) hash = mix(hash, node.width, node.source_width);
    add_extent(node.width);
    add_extent(node.source_width);
  }
  void add(const ir::WeightGrad& node) { add(node.gemm); }
  void add(const ir::Attend& node) { hash = mix(hash, node.heads, node.head_dim, node.width); }
  void add(const ir::Call&) {}
};

struct SeenForms {
  static constexpr std::size_t kMost = 1 << 14;
  ShortMutex mutex;
  /// The extents with which each form first came. One that has since changed is 0.
  std::unordered_map<u64, std::vector<i64>> first;
};

}  // namespace

std::vector<i64> find_open_extents(const ir::Program& program, Device device) {
  const ProgramForm form(program);
  std::vector<i64> open;
  if (form.extents.empty()) return open;
  SeenForms& seen = never_destroyed([] { return new SeenForms; });
  const std::lock_guard lock(seen.mutex);
  if (seen.first.size() == SeenForms::kMost) seen.first.clear();
  std::vector<i64>& first =
      seen.first.try_emplace(mix(form.hash, device.index(), form.extents.size()), form.extents)
          .first->second;
  for (std::size_t i = 0; i < std::min(first.size(), form.extents.size()); ++i) {
    if (first[i] == form.extents[i]) continue;
    first[i] = 0;
    if (std::ranges::count(open, form.extents[i]) == 0) open.push_back(form.extents[i]);
  }
  return open;
}

}  // namespace espalier::detail::runtime
