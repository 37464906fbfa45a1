#include "space/derived.hpp"

#include <algorithm>

namespace espalier::detail {
namespace {

constexpr std::size_t kCapacity = 32;

using Partner = std::weak_ptr<const void>;

bool same_partner(const Partner& a, const Partner& b) {
  return !a.owner_before(b) && !b.owner_before(a);
}

}  // namespace

const Derived* DerivedCache::find(const Key& key) const {
  entries_.remove_if([](const Entry& entry) {
    return std::ranges::any_of(entry.key.partners, &Partner::expired);
  });
  const auto found = std::ranges::find_if(entries_, [&](const Entry& entry) {
    return entry.key.name == key.name && entry.key.numbers == key.numbers &&
           std::ranges::equal(entry.key.partners, key.partners, same_partner);
  });
  if (found == entries_.end()) return nullptr;
  entries_.splice(entries_.begin(), entries_, found);
  return &found->derived;
}

Derived DerivedCache::get(Key key, const std::function<Derived()>& build) const {
  std::unique_lock lock(mutex_);
  if (const Derived* known = find(key)) return *known;
  lock.unlock();
  const Building building;
  Derived built = build();
  lock.lock();
  if (const Derived* known = find(key)) return *known;  // Another thread was quicker.
  entries_.push_front({std::move(key), built});
  if (entries_.size() > kCapacity) entries_.pop_back();
  return built;
}

void DerivedCache::for_each(
    const std::function<void(std::string_view, const Derived&)>& visit) const {
  const std::lock_guard lock(mutex_);
  for (const Entry& entry : entries_) visit(entry.key.name, entry.derived);
}

}  // namespace espalier::detail
