#include "espalier/nn/tracked_member.hpp"

#include <algorithm>
#include <array>
#include <cstdint>
#include <mutex>

#include "core/fork.hpp"

namespace espalier::detail {
namespace {

/// A hash table of lists. Neighbouring blocks of memory have neighbouring lists, so a search takes
/// time for the size of the object and not for the size of the model.
constexpr std::size_t kTrackedLists = 4096, kTrackedBlockBytes = 256;
constinit std::array<TrackedMember*, kTrackedLists> tracked_lists{};
constinit BriefMutex tracked_mutex;

TrackedMember*& tracked_list(std::uintptr_t address) {
  return tracked_lists[address / kTrackedBlockBytes % kTrackedLists];
}

}  // namespace

TrackedMember::TrackedMember(CollectModule collect) noexcept
    : collect_(collect), link_to_this_(&tracked_list(reinterpret_cast<std::uintptr_t>(this))) {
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

std::vector<const TrackedMember*> TrackedMember::members_within(const void* object,
                                                                std::size_t size) {
  const auto begin = reinterpret_cast<std::uintptr_t>(object);
  const std::size_t lists = std::min(size / kTrackedBlockBytes + 2, kTrackedLists);
  std::vector<const TrackedMember*> found;
  const std::lock_guard lock(tracked_mutex);
  for (std::size_t i = 0; i < lists; ++i) {
    const TrackedMember* each = tracked_list(begin + i * kTrackedBlockBytes);
    for (; each != nullptr; each = each->next_) {
      if (reinterpret_cast<std::uintptr_t>(each) - begin < size) found.push_back(each);
    }
  }
  std::ranges::sort(found);
  return found;
}

}  // namespace espalier::detail
