#include "cuda/stream_order.hpp"

#include <algorithm>

namespace espalier::detail::cuda {

template <class Visit>
void StreamOrder::for_each_use(const void* data, std::size_t bytes, const Visit& visit) {
  for (auto next = regions_.upper_bound(address(data));
       next != regions_.end() && next->second.base < address(data) + bytes; ++next) {
    for (const Use& use : next->second.uses) {
      if (use.count > lanes_[use.lane].finished) visit(use);
    }
  }
}

void StreamOrder::split_at(u64 at) {
  const auto region = regions_.upper_bound(at);
  if (region == regions_.end() || region->second.base >= at) return;
  regions_.emplace_hint(region, at, region->second);
  region->second.base = at;
}

void StreamOrder::track(const void* data, std::size_t bytes, const TrackedBuffer* buffer) {
  const u64 base = address(data), end = base + bytes;
  const std::lock_guard lock(mutex_);
  std::vector<Use> inherited;
  for_each_use(data, bytes, [&](const Use& use) {
    const auto known = std::ranges::find(inherited, use.lane, &Use::lane);
    if (known == inherited.end()) return inherited.push_back({use.lane, use.count, false});
    known->count = std::max(known->count, use.count);
  });
  split_at(base);
  split_at(end);
  const auto region = regions_.try_emplace(end).first;
  region->second = {base, buffer, std::move(inherited)};
  regions_.erase(regions_.upper_bound(base), region);
}

void StreamOrder::vacate(const void* data) noexcept {
  const std::lock_guard lock(mutex_);
  regions_.upper_bound(address(data))->second.buffer = nullptr;
}

void StreamOrder::forget(const void* data, std::size_t bytes) noexcept {
  const std::lock_guard lock(mutex_);
  regions_.erase(regions_.upper_bound(address(data)), regions_.upper_bound(address(data) + bytes));
}

void StreamOrder::note_export(const void* data) {
  const std::lock_guard lock(mutex_);
  find(std::array{BufferUse{data}});
  for (const auto& [region, written] : found_) {
    if (region->buffer != nullptr) region->buffer->exported = true;
  }
}

StreamOrder::Fence StreamOrder::fence() noexcept {
  Fence result;
  const std::lock_guard lock(mutex_);
  for (int lane = 0; lane < kLanes; ++lane) add(result, lane, lanes_[lane].submitted);
  return result;
}

StreamOrder::Fence StreamOrder::fence(const void* data, std::size_t bytes) noexcept {
  Fence result;
  const std::lock_guard lock(mutex_);
  for_each_use(data, bytes, [&](const Use& use) { add(result, use.lane, use.count); });
  return result;
}

bool StreamOrder::is_idle(Driver::Handle stream) {
  Fence latest;
  std::unique_lock lock(mutex_);
  if (const int lane = lane_of(stream); lane >= 0) add(latest, lane, lanes_[lane].submitted);
  lock.unlock();
  return has_passed(latest);
}

void StreamOrder::synchronize(ChosenStream stream) {
  std::unique_lock lock(mutex_);
  const int lane = lane_of(stream.handle);
  // Under a different `CudaStreamGuard`, the same handle may have referred to a different stream.
  const bool is_same = lane == 0 || (lane > 0 && lanes_[lane].guard == stream.guard);
  const u64 count = is_same ? lanes_[lane].submitted : 0;
  lock.unlock();
  const OutsideCapture outside;
  driver().check(driver().synchronize(stream.handle), "waiting for the GPU");
  lock.lock();
  if (is_same) lanes_[lane].finished = std::max(lanes_[lane].finished, count);
}

bool StreamOrder::order_after_uses(Driver::Handle stream, const void* data, std::size_t bytes) {
  bool ordered = true;
  const std::lock_guard lock(mutex_);
  for_each_use(data, bytes, [&](const Use& use) {
    const Lane& lane = lanes_[use.lane];
    // A stream need not wait for itself, but the per-thread handle may have meant another thread's.
    if (lane.stream == stream && address(stream) != Driver::kPerThreadStream) return;
    if (!has_event(use.lane, use.count)) {
      ordered = false;
      return;
    }
    driver().check(driver().wait_event(stream, lane.event.get(), 0), "ordering streams");
  });
  return ordered;
}

std::vector<StreamOrder::Found> StreamOrder::settle(BufferUses buffers) {
  std::vector<Found> result;  // Must outlive the lock, which a buffer's destructor takes.
  result.reserve(buffers.size());
  Fence uses;
  std::unique_lock lock(mutex_);
  find(buffers);
  for (const auto& [region, written] : found_) {
    for (const Use& use : region->uses) add(uses, use.lane, use.count);
    result.push_back(
        {region->base, region->buffer ? region->buffer->weak_from_this().lock() : nullptr});
  }
  lock.unlock();
  // This returns false only if the capture makes the default stream unusable. The capturing stream
  // is then a blocking one, which is already ordered after the default stream.
  wait_for(uses);
  return result;
}

void StreamOrder::find(BufferUses buffers) {
  found_.clear();
  for (const auto& [data, written] : buffers) {
    const auto next = regions_.upper_bound(address(data));
    if (next != regions_.end() && next->second.base <= address(data))
      found_.emplace_back(&next->second, written);
  }
}

/// Returns -1 if the stream has no lane.
int StreamOrder::lane_of(Driver::Handle stream) const {
  const auto* lane = std::ranges::find(lanes_, stream, &Lane::stream);
  return lane != lanes_.end() ? int(lane - lanes_.begin()) : -1;
}

int StreamOrder::prepare(ChosenStream stream, BufferUses buffers) {
  int index = lane_of(stream.handle);
  if (index < 0) {
    // We are not told when a stream is destroyed, so a new stream takes the least recently used
    // lane.
    const auto* oldest =
        std::ranges::min_element(lanes_.begin() + 1, lanes_.end(), {}, &Lane::last_used);
    index = int(oldest - lanes_.begin());
  }
  Lane& lane = lanes_[index];
  if (index > 0) {
    make_spare(lane);  // Allocate now, since `note_use` must not fail once work is queued.
    // Wait for the lane's earlier work. Even if the handle is the same, it may have been a stream
    // that is now destroyed, or another thread's per-thread default stream.
    if (lane.guard != stream.guard && lane.recorded > lane.finished) {
      driver().check(driver().wait_event(stream.handle, lane.event.get(), 0), "ordering streams");
    }
  }
  lane.stream = stream.handle;
  lane.guard = stream.guard;
  lane.last_used = ++clock_;

  find(buffers);
  for (const auto& [region, written] : found_) {
    region->uses.reserve(region->uses.size() + 1);
    // An immutable buffer is written before it is shared. So a lane that has used it once is
    // already ordered after the write, and need not wait for other readers.
    const bool fixed = region->buffer != nullptr && !region->buffer->may_change();
    const auto seen = [&](const Use& use) { return use.lane == index && use.by_buffer; };
    if (fixed && !written && std::ranges::any_of(region->uses, seen)) continue;
    for (const Use& use : region->uses) follow(index, use);
  }
  return index;
}

void StreamOrder::note_use(int lane) {
  const Use latest{lane, ++lanes_[lane].submitted, true};
  for (const auto& [region, written] : found_) {
    const auto own = std::ranges::find(region->uses, lane, &Use::lane);
    (own != region->uses.end() ? *own : region->uses.emplace_back()) = latest;
  }
  if (lane > 0) record(lanes_[lane]);
}

void StreamOrder::make_spare(Lane& lane) {
  if (lane.event.use_count() == 1 || lane.spare) return;
  Driver::Handle event = nullptr;
  driver().check(driver().create_event(&event, Driver::kUntimed), "making an event");
  lane.spare = EventHandle(event, driver().destroy_event);
}

void StreamOrder::record(Lane& lane) {
  EventHandle& event = lane.event.use_count() == 1 ? lane.event : lane.spare;
  driver().check(driver().record_event(event.get(), lane.stream), "recording an event");
  if (&event == &lane.spare) lane.event = std::move(lane.spare);
  lane.recorded = lane.submitted;
}

/// Ensures that the lane's event covers its first `count` submissions, by recording it if
/// necessary. Returns false if a capture prevents that.
bool StreamOrder::has_event(int lane, u64 count) {
  if (lanes_[lane].recorded >= count) return true;
  if (driver().is_capturing(lanes_[lane].stream)) return false;
  make_spare(lanes_[lane]);
  record(lanes_[lane]);
  return true;
}

void StreamOrder::follow(int lane, const Use& use) {
  const Lane& other = lanes_[use.lane];
  u64& followed = lanes_[lane].followed[use.lane];
  if (use.lane == lane || other.finished >= use.count || followed >= use.count) return;
  if (!has_event(use.lane, use.count))
    driver().check(Driver::kCaptureImplicit, "waiting for the default stream");
  driver().check(driver().wait_event(lanes_[lane].stream, other.event.get(), 0),
                 "ordering streams");
  followed = other.recorded;
}

void StreamOrder::add(Fence& fence, int lane, u64 count) noexcept {
  Fence::Mark& mark = fence.marks_[lane];
  if (count <= mark.count || count <= lanes_[lane].finished) return;
  mark = {count, nullptr};
  try {
    if (has_event(lane, count)) mark = {lanes_[lane].recorded, lanes_[lane].event};
  } catch (const std::exception&) {
    // `reach` tries again, and reports the failure.
  }
}

bool StreamOrder::reach(Fence& fence, bool blocking) {
  bool reached = true;
  for (int lane = 0; lane < kLanes; ++lane) {
    Fence::Mark& mark = fence.marks_[lane];
    if (mark.count == 0) continue;
    std::unique_lock lock(mutex_);
    if (lanes_[lane].finished >= mark.count) continue;
    if (!mark.event && has_event(lane, mark.count)) mark.event = lanes_[lane].event;
    lock.unlock();

    const OutsideCapture outside;
    const auto ask = blocking ? driver().synchronize_event : driver().query_event;
    const Driver::Result result = mark.event ? ask(mark.event.get()) : Driver::kNotReady;
    if (result == Driver::kNotReady) {
      reached = false;
      continue;
    }
    driver().check(result, "waiting for the GPU");
    lock.lock();
    lanes_[lane].finished = std::max(lanes_[lane].finished, mark.count);
  }
  return reached;
}

}  // namespace espalier::detail::cuda
