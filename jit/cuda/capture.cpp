#include "cuda/capture.hpp"

#include <atomic>
#include <utility>

namespace espalier::detail::cuda {
namespace {

/// The driver's reference to a capture.
struct GraphShare {
  std::shared_ptr<Capture> capture;
  GraphShare* next = nullptr;
};

constinit std::atomic<GraphShare*> dead_graphs{nullptr};

/// The driver calls this on a thread of its own, when the last replay is over. It may not call
/// CUDA, which freeing would.
void on_graph_destroyed(void* pointer) {
  auto* share = static_cast<GraphShare*>(pointer);
  share->next = dead_graphs.load();
  while (!dead_graphs.compare_exchange_weak(share->next, share)) {
  }
}

void attach(Driver::Handle graph, std::shared_ptr<Capture> capture) {
  const GraphDriver& api = graph_driver();
  auto share = std::make_unique<GraphShare>(GraphShare{std::move(capture)});
  Driver::Handle object = nullptr;
  driver().check(api.create_object(&object, share.get(), on_graph_destroyed, 1, api.kNoSync),
                 "making a graph's owner");
  static_cast<void>(share.release());  // NOLINT(bugprone-unused-return-value): the object has it.
  const Driver::Result result = api.retain_object(graph, object, 1, 0);
  api.release_object(object, 1);
  driver().check(result, "giving a graph its buffers");
}

}  // namespace

BufferPtr Capture::allocate(std::size_t bytes) {
  const std::lock_guard lock(mutex_);
  BufferPtr buffer = memory_.allocate(arena_, bytes);
  buffer->exposure = Exposure::replayed;
  return buffer;
}

void Capture::hold(const std::vector<StreamOrder::Found>& found,
                   const std::vector<Loans::Owner>& owners) {
  const std::lock_guard lock(mutex_);
  held_.insert(owners.begin(), owners.end());
  for (const auto& [base, buffer] : found) {
    addresses_.insert(base);
    // Holding its own buffers would stop the arena from reusing them for later layers.
    if (buffer && !DeviceMemory::is_from(*buffer, arena_)) held_.insert(buffer);
  }
}

std::shared_ptr<Capture> Captures::of(Driver::Handle stream) {
  if (stream == nullptr) return nullptr;
  const CurrentContext current(context_);
  int status = 0;
  unsigned long long id = 0;
  Driver::Handle graph = nullptr;
  driver().check(graph_driver().capture_info(stream, &status, &id, &graph, nullptr, nullptr),
                 "asking about the stream");
  if (status == 0) return nullptr;
  if (status != GraphDriver::kActive) {
    fail("capture", "an earlier CUDA call has invalidated the current stream's capture");
  }

  const std::lock_guard lock(mutex_);
  if (std::shared_ptr<Capture> capture = known_[{id, stream}].lock()) return capture;
  std::erase_if(known_, [](const auto& entry) { return entry.second.expired(); });
  auto capture = std::make_shared<Capture>(memory_);
  attach(graph, capture);
  known_[{id, stream}] = capture;
  return capture;
}

void Captures::collect() {
  if (dead_graphs.load(std::memory_order_relaxed) == nullptr) return;
  for (GraphShare* share = dead_graphs.exchange(nullptr); share != nullptr;) {
    delete std::exchange(share, share->next);
  }
}

}  // namespace espalier::detail::cuda
