#include "coords/derived.hpp"

#include <algorithm>

namespace espalier::detail {
namespace {

constexpr std::size_t kCapacity = 32;

using Partner = std::weak_ptr<const void>;

bool same_partner(const Partner& a, const Partner& b) {
  return !a.owner_before(b) && !b.owner_before(a);
}

}  // namespace

const Derived* DerivedCache::find(const Key& key, std::list<Entry>& dropped) const {
  for (auto next = entries_.begin(); next != entries_.end();) {
    const auto entry = next++;
    if (std::ranges::any_of(entry->key.partners, &Partner::expired))
      dropped.splice(dropped.end(), entries_, entry);
  }
  const auto found = std::ranges::find_if(entries_, [&](const Entry& entry) {
    return entry.key.name == key.name && entry.key.numbers == key.numbers &&
           std::ranges::equal(entry.key.partners, key.partners, same_partner);
  });
  if (found == entries_.end()) return nullptr;
  entries_.splice(entries_.begin(), entries_, found);
  return &found->derived;
}

Derived DerivedCache::get(Key key, const std::function<Derived()>& build) const {
  // These are destroyed after unlocking, since freeing device memory may call the host program.
  std::list<Entry> dropped;
  Derived built;
  std::unique_lock lock(mutex_);
  if (const Derived* known = find(key, dropped)) return *known;
  lock.unlock();
  const Building building;
  built = build();
  lock.lock();
  if (const Derived* known = find(key, dropped)) return *known;  // Another thread was quicker.
  entries_.push_front({std::move(key), built});
  if (entries_.size() > kCapacity)
    dropped.splice(dropped.end(), entries_, std::prev(entries_.end()));
  return built;
}

void DerivedCache::for_each(
    const std::function<void(std::string_view, const Derived&)>& visit) const {
  const std::lock_guard lock(mutex_);
  for (const Entry& entry : entries_) visit(entry.key.name, entry.derived);
}

}  // namespace espalier::detail
