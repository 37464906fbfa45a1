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

/// One instant on a device's clock and on the host's.
struct ClockAnchor {
  std::shared_ptr<const backend::Event> moment;
  ProfileClock::time_point time;
};

struct Timed::Span {
  KernelEvent event;
  std::thread::id thread;
  ProfileClock::time_point issued;
  ClockAnchor anchor;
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
  /// By device. Clocks drift, so these go when no profile is running.
  std::map<int, ClockAnchor> anchors;
};

Recorder& recorder() {
  return never_destroyed([] { return new Recorder; });
}

double seconds_between(ProfileClock::time_point from, ProfileClock::time_point to) {
  return std::chrono::duration<double>(to - from).count();
}

/// The first call waits for the device. The moment is null during a capture.
ClockAnchor anchor_of(Device device) {
  std::map<int, ClockAnchor>& anchors = recorder().anchors;
  std::unique_lock lock(recorder().mutex);
  if (const auto known = anchors.find(device.index()); known != anchors.end()) return known->second;
  lock.unlock();
  ClockAnchor anchor;
  anchor.moment = backend(device).now();
  if (!anchor.moment) return anchor;
  anchor.moment->seconds_since(*anchor.moment);
  anchor.time = ProfileClock::now();
  lock.lock();
  return anchors.emplace(device.index(), anchor).first->second;
}

}  // namespace

Timed::Span* Timed::open(Device device, std::string_view name, std::size_t bytes) {
  auto span =
      std::make_unique<Span>(Span{{.name = std::string(name), .device = device, .bytes = bytes},
                                  std::this_thread::get_id(),
                                  ProfileClock::now(),
                                  anchor_of(device),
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
    // The device has failed, and its next use will say so.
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
  if (detail::runtime::recorder().running.empty()) detail::runtime::recorder().anchors.clear();
}

std::vector<KernelEvent> Profile::events() const {
  const std::lock_guard lock(detail::runtime::recorder().mutex);
  std::vector<KernelEvent> events;
  std::vector<std::thread::id> threads;
  for (const auto& span : recording_->spans) {
    KernelEvent& event = events.emplace_back(span->event);
    event.thread = int(std::ranges::find(threads, span->thread) - threads.begin());
    if (event.thread == std::ssize(threads)) threads.push_back(span->thread);
    event.start = detail::runtime::seconds_between(recording_->start, span->anchor.time) +
                  span->start->seconds_since(*span->anchor.moment);
    event.duration = span->end->seconds_since(*span->start);
  }
  std::ranges::stable_sort(events, {}, &KernelEvent::start);
  return events;
}

}  // namespace espalier
