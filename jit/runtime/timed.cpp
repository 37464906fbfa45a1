#include "runtime/timed.hpp"

#include <algorithm>
#include <chrono>
#include <map>
#include <mutex>
#include <thread>

#include "espalier/core/profile.hpp"
#include "runtime/devices.hpp"

namespace espalier {
namespace detail::runtime {

using ProfileClock = std::chrono::steady_clock;

/// One instant on both the device's clock and the host's, for converting between the two.
struct ClockSync {
  std::shared_ptr<const backend::Event> event;
  ProfileClock::time_point time;
};

struct Timed::Span {
  KernelEvent event;
  std::thread::id thread;
  ProfileClock::time_point issued;
  ClockSync clock_sync;
  std::shared_ptr<const backend::Event> start, end;
};

struct Recording {
  ProfileClock::time_point start = ProfileClock::now();
  std::vector<std::shared_ptr<const Timed::Span>> spans;
};

namespace {

/// The profiles that are running. The mutex guards their contents too.
struct Recorder {
  ShortMutex mutex;
  std::vector<Recording*> running;
  /// Keyed by device. Clocks drift apart, so these are dropped when no profile is running.
  std::map<int, ClockSync> syncs;
};

Recorder& recorder() {
  return never_destroyed([] { return new Recorder; });
}

double seconds_between(ProfileClock::time_point from, ProfileClock::time_point to) {
  return std::chrono::duration<double>(to - from).count();
}

/// The first call for a device waits for that device. The event is null during a capture.
ClockSync sync_of(Device device) {
  std::map<int, ClockSync>& syncs = recorder().syncs;
  std::unique_lock lock(recorder().mutex);
  if (const auto known = syncs.find(device.index()); known != syncs.end()) return known->second;
  lock.unlock();
  ClockSync clock_sync;
  clock_sync.event = backend(device).now();
  if (!clock_sync.event) return clock_sync;
  clock_sync.event->seconds_since(*clock_sync.event);
  clock_sync.time = ProfileClock::now();
  lock.lock();
  return syncs.emplace(device.index(), clock_sync).first->second;
}

}  // namespace

Timed::Span* Timed::open(Device device, std::string_view name, std::size_t bytes) {
  auto span =
      std::make_unique<Span>(Span{{.name = std::string(name), .device = device, .bytes = bytes},
                                  std::this_thread::get_id(),
                                  ProfileClock::now(),
                                  sync_of(device),
                                  backend(device).now(),
                                  {}});
  return span->start ? span.release() : nullptr;  // A captured launch does not run.
}

void Timed::close(Span* span) noexcept {
  try {
    const std::shared_ptr<Span> closed(span);
    span->end = backend(span->event.device).now();
    const std::lock_guard lock(recorder().mutex);
    for (Recording* recording : recorder().running) {
      if (recording->start <= span->issued) recording->spans.push_back(closed);
    }
  } catch (const std::exception&) {
    // The device has failed, and the next call that uses it will report the error.
  }
}

}  // namespace detail::runtime

Profile::Profile() : recording_(std::make_unique<detail::runtime::Recording>()) {
  const std::lock_guard lock(detail::runtime::recorder().mutex);
  detail::runtime::recorder().running.push_back(recording_.get());
  ++detail::runtime::Timed::profiles;
}

Profile::~Profile() { stop(); }

void Profile::stop() {
  const std::lock_guard lock(detail::runtime::recorder().mutex);
  detail::runtime::Timed::profiles -=
      int(std::erase(detail::runtime::recorder().running, recording_.get()));
  if (detail::runtime::recorder().running.empty()) detail::runtime::recorder().syncs.clear();
}

std::vector<KernelEvent> Profile::events() const {
  const std::lock_guard lock(detail::runtime::recorder().mutex);
  std::vector<KernelEvent> events;
  std::vector<std::thread::id> threads;
  for (const auto& span : recording_->spans) {
    KernelEvent& event = events.emplace_back(span->event);
    event.thread = int(std::ranges::find(threads, span->thread) - threads.begin());
    if (event.thread == std::ssize(threads)) threads.push_back(span->thread);
    event.start = detail::runtime::seconds_between(recording_->start, span->clock_sync.time) +
                  span->start->seconds_since(*span->clock_sync.event);
    event.duration = span->end->seconds_since(*span->start);
  }
  std::ranges::stable_sort(events, {}, &KernelEvent::start);
  return events;
}

}  // namespace espalier
