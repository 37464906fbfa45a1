#include "ptx/layout.hpp"

#include <algorithm>

namespace standin {
namespace {

/// Whole rows of the 32 banks, so that a gap moves no variable to another bank.
constexpr uint64_t kSharedGap = 1024;

constexpr std::pair<std::string_view, Special> kSpecials[] = {
    {"%tid", Special::Thread},         {"%ntid", Special::BlockSize},
    {"%ctaid", Special::Block},        {"%nctaid", Special::GridSize},
    {"%laneid", Special::Lane},        {"%warpid", Special::Warp},
    {"%lanemask_eq", Special::LaneEq}, {"%lanemask_lt", Special::LaneLt},
    {"%lanemask_le", Special::LaneLe}, {"%lanemask_gt", Special::LaneGt},
    {"%lanemask_ge", Special::LaneGe}, {"%dynamic_smem_size", Special::DynamicShared}};

}  // namespace

Operand Layout::new_register(bool wide) {
  const Operand place{kernel_.register_bytes, wide};
  kernel_.register_bytes += wide ? sizeof(Lanes<uint64_t>) : sizeof(Lanes<uint32_t>);
  return place;
}

Operand Layout::temporary(bool wide) {
  if (temporaries_used_ == temporaries_.size()) temporaries_.push_back(new_register(true));
  return {temporaries_[temporaries_used_++].offset, wide};
}

Operand Layout::constant(uint64_t value, bool wide) {
  const auto [entry, is_new] = constants_.try_emplace({value, wide});
  if (is_new) {
    entry->second = new_register(wide);
    kernel_.constants.push_back({entry->second, value});
  }
  return entry->second;
}

Operand Layout::dynamic_shared_address(uint64_t offset, bool wide) {
  dynamic_shared_addresses_.push_back({new_register(wide), offset});
  return dynamic_shared_addresses_.back().place;
}

std::optional<Operand> Layout::special_register(const std::string& name) {
  if (const auto known = specials_.find(name); known != specials_.end()) return known->second;
  if (name == "WARP_SZ") return constant(kLanes, false);
  // A cluster has one block.
  if (name == "%cluster_ctarank" || name.starts_with("%cluster_ctaid.")) return constant(0, false);
  const bool has_axis = name.ends_with(".x") || name.ends_with(".y") || name.ends_with(".z");
  const std::string_view stem(name.data(), name.size() - (has_axis ? 2 : 0));
  for (const auto& [spelling, kind] : kSpecials) {
    if (spelling != stem || has_axis != (kind <= Special::GridSize)) continue;
    kernel_.specials.push_back({new_register(false), kind, has_axis ? name.back() - 'x' : 0});
    return specials_[name] = kernel_.specials.back().place;
  }
  return std::nullopt;
}

uint64_t Layout::place_parameter(const Variable& variable) {
  const uint64_t used = kernel_.parameters.empty() ? 0 : kernel_.parameters.back().end();
  kernel_.parameters.push_back({round_up(used, variable.alignment), variable.bytes});
  return kernel_.parameters.back().start;
}

uint64_t Layout::place_local(const Variable& variable) {
  const uint64_t start = round_up(kernel_.local_bytes, variable.alignment);
  kernel_.local_bytes = start + variable.bytes;
  return start;
}

uint64_t Layout::next_shared_address(uint64_t alignment) const {
  const auto& placed = kernel_.shared_variables;
  return round_up((placed.empty() ? 0 : placed.back().end()) + kSharedGap, alignment);
}

uint64_t Layout::place_shared(const Variable& variable) {
  kernel_.shared_variables.push_back({next_shared_address(variable.alignment), variable.bytes});
  kernel_.static_shared_bytes =
      round_up(kernel_.static_shared_bytes, variable.alignment) + variable.bytes;
  return kernel_.shared_variables.back().start;
}

void Layout::note_shared_access(unsigned bytes) {
  kernel_.shared_granule = std::min(kernel_.shared_granule, bytes);
}

void Layout::finish() {
  kernel_.dynamic_shared_start = next_shared_address(kSharedGap);
  for (const auto& [place, offset] : dynamic_shared_addresses_) {
    kernel_.constants.push_back({place, kernel_.dynamic_shared_start + offset});
  }
}

}  // namespace standin
