#include "backend/pool.hpp"

#include <algorithm>
#include <bit>

#include "core/numbers.hpp"
#include "core/text.hpp"

namespace espalier::detail {
namespace {

constexpr std::size_t kAlwaysKept = 64 << 20;

/// Eight sizes to an octave, so that row counts that differ a little share blocks.
std::size_t size_class(std::size_t bytes) {
  return round_up(i64(bytes), i64(std::max<std::size_t>(std::bit_floor(bytes) / 8, 512)));
}

}  // namespace

Pool::Pool(std::function<void*(std::size_t)> obtain, std::function<void(void*)> release)
    : obtain_(std::move(obtain)),
      release_(std::move(release)),
      enabled_(environment("ESPALIER_POOL") != "0") {}

Pool::Block Pool::take(std::size_t bytes) {
  if (!enabled_) return {obtain_(bytes), bytes};
  Block block{nullptr, size_class(bytes)};
  const std::lock_guard lock(mutex_);
  auto found = by_size_.lower_bound(block.bytes);
  if (found != by_size_.end() && found->first <= block.bytes + block.bytes / 4) {
    found = std::prev(by_size_.upper_bound(found->first));  // The newest is the warmest.
    block = *found->second;
    idle_ -= block.bytes;
    by_age_.erase(found->second);
    by_size_.erase(found);
  } else if ((block.data = obtain_(block.bytes)) == nullptr) {
    trim(0);
    if ((block.data = obtain_(block.bytes)) == nullptr) return {};
  }
  most_used_ = std::max(most_used_, used_ += block.bytes);
  return block;
}

void Pool::give(Block block) noexcept {
  if (!enabled_) return release_(block.data);
  const std::lock_guard lock(mutex_);
  used_ -= block.bytes;
  try {
    std::list<Block> entry{block};
    by_size_.emplace(block.bytes, entry.begin());
    by_age_.splice(by_age_.end(), entry);
  } catch (const std::bad_alloc&) {
    return release_(block.data);
  }
  idle_ += block.bytes;
  trim(std::max(most_used_, kAlwaysKept));
}

bool Pool::clear() {
  const std::lock_guard lock(mutex_);
  const bool any = idle_ > 0;
  trim(0);
  return any;
}

void Pool::trim(std::size_t idle_limit) {
  while (idle_ > idle_limit) {
    const Block oldest = by_age_.front();
    by_size_.erase(by_size_.lower_bound(oldest.bytes));  // Equal sizes are in order of age.
    by_age_.pop_front();
    idle_ -= oldest.bytes;
    release_(oldest.data);
  }
}

}  // namespace espalier::detail
