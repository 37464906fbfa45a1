#include "espalier/nn/tracked_member.hpp"

#include <algorithm>
#include <array>
#include <cstdint>
#include <mutex>

#include "core/fork.hpp"

namespace espalier::detail {
namespace {

/// The registry is a hash table of lists, keyed by address. Adjacent blocks of memory have adjacent
/// lists, so the time of a search depends on the size of the object, not of the whole model.
constexpr std::size_t kTrackedLists = 4096, kTrackedBlockBytes = 256;
constinit std::array<TrackedMember*, kTrackedLists> tracked_lists{};
constinit ShortMutex tracked_mutex;

TrackedMember*& tracked_list(std::uintptr_t address) {
  return tracked_lists[address / kTrackedBlockBytes % kTrackedLists];
}

/// Reads a word of a user's object, hidden from the sanitizers. Another thread may be writing the
/// word, if it is part of a counter or a lock.
[[gnu::no_sanitize("address", "thread")]] std::uintptr_t word_at(const void* object,
                                                                 std::size_t index) {
  using Word [[gnu::may_alias, gnu::aligned(1)]] = std::uintptr_t;
  return static_cast<const volatile Word*>(object)[index];
}

}  // namespace

TrackedMember::TrackedMember(std::size_t size, CollectModule collect) noexcept
    : size_(size),
      collect_(collect),
      link_to_this_(&tracked_list(reinterpret_cast<std::uintptr_t>(this))) {
  const std::lock_guard lock(tracked_mutex);
  next_ = *link_to_this_;
  if (next_ != nullptr) next_->link_to_this_ = &next_;
  *link_to_this_ = this;
}

TrackedMember::~TrackedMember() {
  const std::lock_guard lock(tracked_mutex);
  *link_to_this_ = next_;
  if (next_ != nullptr) next_->link_to_this_ = link_to_this_;
}

void TrackedMember::list_range(std::uintptr_t begin, std::size_t size,
                               std::vector<const TrackedMember*>& found) {
  const std::size_t lists = std::min(size / kTrackedBlockBytes + 2, kTrackedLists);
  for (std::size_t i = 0; i < lists; ++i) {
    const TrackedMember* each = tracked_list(begin + i * kTrackedBlockBytes);
    for (; each != nullptr; each = each->next_) {
      if (reinterpret_cast<std::uintptr_t>(each) - begin < size) found.push_back(each);
    }
  }
}

// A `std::vector` is three pointers: begin, end and capacity. Three words are taken for a vector if
// the range [begin, end) starts and ends with tracked members of one type. The words are only
// compared with registered addresses, and never dereferenced.
bool TrackedMember::is_vector(std::uintptr_t begin, std::uintptr_t end, std::uintptr_t capacity) {
  const auto member_at = [](std::uintptr_t address) {
    const TrackedMember* each = tracked_list(address);
    while (each != nullptr && reinterpret_cast<std::uintptr_t>(each) != address) each = each->next_;
    return each;
  };
  const TrackedMember* first = begin < end && end <= capacity ? member_at(begin) : nullptr;
  if (first == nullptr || (end - begin) % first->size_ != 0 || (capacity - end) % first->size_ != 0)
    return false;
  const TrackedMember* last = member_at(end - first->size_);
  return last != nullptr && last->collect_ == first->collect_ && member_at(end) == nullptr;
}

std::vector<const TrackedMember*> TrackedMember::members_within(const void* object,
                                                                std::size_t size) {
  std::vector<const TrackedMember*> found;
  const std::lock_guard lock(tracked_mutex);
  list_range(reinterpret_cast<std::uintptr_t>(object), size, found);
  for (std::size_t word = 0; word + 3 <= size / sizeof(std::uintptr_t); ++word) {
    const std::uintptr_t begin = word_at(object, word), end = word_at(object, word + 1);
    if (is_vector(begin, end, word_at(object, word + 2))) list_range(begin, end - begin, found);
  }
  std::ranges::sort(found);
  return found;
}

}  // namespace espalier::detail
