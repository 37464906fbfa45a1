#include "core/release.hpp"

#include <array>
#include <memory_resource>
#include <new>
#include <utility>
#include <vector>

namespace espalier::detail {

void release(std::shared_ptr<const void> owned) noexcept {
  using Queue = std::pmr::vector<std::shared_ptr<const void>>;
  thread_local Queue* waiting = nullptr;
  if (owned.use_count() == 0) return;
  try {
    if (waiting != nullptr) return waiting->push_back(std::move(owned));
  } catch (const std::bad_alloc&) {
    // `push_back` left `owned` intact, so it is freed below with a new queue.
  }

  // The queue starts in stack memory, so that freeing a linear chain allocates nothing.
  constexpr std::size_t kFirstPlaces = 16;
  alignas(Queue::value_type) std::array<std::byte, kFirstPlaces * sizeof(Queue::value_type)> room;
  std::pmr::monotonic_buffer_resource memory(room.data(), room.size(),
                                             std::pmr::new_delete_resource());
  Queue queue(&memory);
  queue.reserve(kFirstPlaces);
  Queue* const outer = std::exchange(waiting, &queue);
  owned.reset();
  while (!queue.empty()) {
    const auto last = std::move(queue.back());
    queue.pop_back();
  }
  waiting = outer;
}

}  // namespace espalier::detail
