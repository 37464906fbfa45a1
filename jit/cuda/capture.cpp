#include "cuda/capture.hpp"

#include <atomic>
#include <utility>

namespace espalier::detail::cuda {
namespace {

/// The driver's reference to a capture.
struct GraphReference {
  std::shared_ptr<Capture> capture;
  GraphReference* next = nullptr;
};

constinit std::atomic<GraphReference*> dead_graphs{nullptr};

/// The driver calls this on its own thread, once the graph is destroyed and its last replay has
/// finished. The callback may not call CUDA, which freeing memory would do, so it only queues the
/// capture for `Captures::collect`.
void on_graph_destroyed(void* pointer) {
  auto* reference = static_cast<GraphReference*>(pointer);
  reference->next = dead_graphs.load();
  while (!dead_graphs.compare_exchange_weak(reference->next, reference)) {
  }
}

void attach(Driver::Handle graph, std::shared_ptr<Capture> capture) {
  const GraphDriver& api = graph_driver();
  auto reference = std::make_unique<GraphReference>(GraphReference{std::move(capture)});
  Driver::Handle object = nullptr;
  driver().check(api.create_object(&object, reference.get(), on_graph_destroyed, 1, api.kNoSync),
                 "making a graph's owner");
  // The user object now owns the reference.
  static_cast<void>(reference.release());  // NOLINT(bugprone-unused-return-value)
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

std::vector<BufferUse> Capture::buffers() const {
  std::vector<BufferUse> all;
  all.reserve(addresses_.size());
  for (const u64 base : addresses_) all.push_back({reinterpret_cast<const void*>(base)});
  return all;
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
  for (GraphReference* reference = dead_graphs.exchange(nullptr); reference != nullptr;) {
    delete std::exchange(reference, reference->next);
  }
}

}  // namespace espalier::detail::cuda
